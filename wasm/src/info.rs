//! Plugins as they are described to JavaScript.

use clscope_core::Descriptor;
use serde::Serialize;
use tsify::Tsify;

/// A plugin and its options.
#[derive(Serialize, Tsify)]
pub struct PluginInfo {
    name: String,
    about: String,
    /// For a trace writer, the endings of its files.
    extensions: Vec<String>,
    options: Vec<OptionInfo>,
}

// Deriving `Tsify` on the core's own type would make every plugin here depend on wasm-bindgen.
/// One option of a plugin.
#[derive(Serialize, Tsify)]
struct OptionInfo {
    key: String,
    about: String,
    /// The JSON type of its value, or of its items.
    value_type: String,
    /// Whether it takes a list of such values.
    list: bool,
    /// The only words that it takes; empty if it takes any.
    choices: Vec<String>,
    #[tsify(type = "Json")]
    default: Option<serde_json::Value>,
    required: bool,
}

impl From<&Descriptor> for PluginInfo {
    fn from(plugin: &Descriptor) -> Self {
        Self {
            name: plugin.name.clone(),
            about: plugin.about.clone(),
            extensions: plugin.extensions.clone(),
            options: plugin.options().into_iter().map(OptionInfo::from).collect(),
        }
    }
}

impl From<clscope_core::OptionInfo> for OptionInfo {
    fn from(option: clscope_core::OptionInfo) -> Self {
        let clscope_core::OptionInfo { key, about, value_type, list, choices, default, required, .. } =
            option;
        Self { key, about, value_type, list, choices, default, required }
    }
}
