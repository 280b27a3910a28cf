//! The C interfaces of hexbridge: its own API, NNAPI and a LiteRT delegate.
