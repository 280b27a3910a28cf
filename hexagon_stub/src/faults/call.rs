//! The calls that can be counted and made to go wrong.

macro_rules! calls {
    ($($variant:ident $name:literal $(| $other_form:literal)*),* $(,)?) => {
        /// A function of the C interface. Forms of one call, such as `execute` and `execute_new`,
        /// count as one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Call {
            $(#[doc = concat!("`", $name, "`" $(, ", or `", $other_form, "`")*)] $variant,)*
        }

        impl Call {
            pub(super) const COUNT: usize = [$($name),*].len();

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            fn from_bare_name(name: &str) -> Option<Self> {
                match name { $($name $(| $other_form)* => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

// New rows go at the end, since `call as usize` is public.
calls! {
    Version "version" | "GetHexagonBinaryVersion",
    Config "config" | "config_with_options",
    SetPowersaveLevel "set_powersave_level" | "disable_dcvs",
    OpNameToId "op_name_to_id",
    OpIdToName "op_id_to_name",
    Init "init" | "init_with_info",
    SetDebugLevel "set_debug_level",
    SetGraphOption "set_graph_option",
    AppendConstNode "append_const_node",
    AppendEmptyConstNode "append_empty_const_node",
    PopulateConstNode "populate_const_node",
    AppendNode "append_node",
    Prepare "prepare",
    Execute "execute_new" | "execute" | "execute_with_info",
    Teardown "teardown",
    Getlog "getlog",
    Snpprint "snpprint",
    GetPerfinfo "get_perfinfo",
    ResetPerfinfo "reset_perfinfo",
    GetNodetype "get_nodetype",
    LastExecutionCycles "last_execution_cycles",
    Any "any",
    SetPowersaveDetails "set_powersave_details",
    GetPower "get_power",
    GraphConfig "graph_config",
    VariableRead "variable_read",
    VariableWrite "variable_write" | "variable_write_flat",
    MultiExecutionCycles "multi_execution_cycles",
    GetNumNodesInGraph "get_num_nodes_in_graph",
    GetDspOffset "get_dsp_offset",
    PrintLog "PrintLog",
    AppendNodeList "append_node_list",
    AppendConstNodeList "append_const_node_list",
    SetClocks "set_clocks",
    RemoveClocks "remove_clocks",
    GetMemStats "get_mem_stats",
    RequestUnsignedPd "request_unsigned_pd",
    GlobalInit "global_init",
    GlobalTeardown "global_teardown",
    IsDeviceSupported "is_device_supported",
    HexagonInterfaceVersion "hexagon_interface_version",
    Boost "boost",
    Slow "slow",
}

impl Call {
    /// Takes the name of an exported function, with or without its prefix.
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let prefixes = ["hexagon_nn_controller_", "hexagon_nn_", "hexnn_controller_", ""];
        Self::from_bare_name(prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))?)
    }
}
