//! Offloads neural networks to Qualcomm Hexagon DSPs.
