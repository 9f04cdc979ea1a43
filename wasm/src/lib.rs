//! clscope's readers and plugins as a WebAssembly module.
//!
//! Requests and answers cross as JSON, and bytes through the callbacks of `host`. The typed
//! interface that users see is package/index.ts. `Tsify` declares a type for it in the generated bindings.d.ts, with
//! its doc comments, so those are written for the package's users.

mod command_line_only;
mod editing;
mod entry;
mod guest;
mod host;
mod info;
mod run;
mod thrown;
mod timeline;

use clscope_core::{Definition, Error, Pipeline};
use wasm_bindgen::prelude::*;

use crate::entry::Entry;
use crate::info::PluginInfo;

/// What the declarations call a `serde_json::Value`.
#[wasm_bindgen(typescript_custom_section)]
const JSON: &str = "export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };";

#[cfg(target_arch = "wasm32")]
#[wasm_bindgen(start)]
#[allow(unsafe_code)]
fn start() {
    unsafe extern "C" {
        fn __wasm_call_ctors();
    }
    // SAFETY: the linker provides it, and it only registers plugins, which may be done twice. Unless
    // the module calls it, the linker calls it again on entry to every export.
    unsafe { __wasm_call_ctors() };
    std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&format!("clscope {panic}"))));
}

/// Every built-in plugin and its options.
#[wasm_bindgen]
pub fn plugins() -> Result<String, JsError> {
    let registry = clscope_plugins::registry();
    let runnable = registry.iter().filter(|plugin| plugin.name != command_line_only::ParquetWriter::NAME);
    Ok(serde_json::to_string(&Vec::from_iter(runnable.map(PluginInfo::from)))?)
}

/// A third-party plugin and its options.
#[wasm_bindgen(js_name = describePlugin)]
pub fn describe_plugin(module: guest::PluginModule) -> Result<String, JsError> {
    Ok(serde_json::to_string(&PluginInfo::from(&guest::load(module).map_err(thrown)?))?)
}

/// The entries of a pipeline file.
#[wasm_bindgen(js_name = parsePipeline)]
pub fn parse_pipeline(file: &str, text: &str) -> Result<String, JsError> {
    let entries = Pipeline::parse(file, text).map_err(thrown)?.entries.into_iter();
    Ok(serde_json::to_string(&Vec::from_iter(entries.map(Entry::from)))?)
}

/// The pipeline file that has these entries.
#[wasm_bindgen(js_name = formatPipeline)]
pub fn format_pipeline(entries: &str) -> Result<String, JsError> {
    let entries = serde_json::from_str::<Vec<Entry>>(entries)?.into_iter().map(Entry::checked);
    let entries = entries.collect::<Result<_, _>>().map_err(thrown)?;
    Pipeline { entries }.to_toml().map_err(thrown)
}

/// The steps of a pipeline file, with those that are switched off.
#[wasm_bindgen(js_name = listSteps)]
pub fn list_steps(file: &str, text: &str) -> Result<String, JsError> {
    Ok(serde_json::to_string(&editing::list(file, text).map_err(thrown)?)?)
}

/// The text of a pipeline file after an `editing::Edit`.
#[wasm_bindgen(js_name = editPipeline)]
pub fn edit_pipeline(file: &str, text: &str, edit: &str) -> Result<String, JsError> {
    editing::apply(file, text, serde_json::from_str(edit)?).map_err(thrown)
}

/// Checks the pipeline of a `run::Request`, and returns the positions of the entries that no writer follows.
#[wasm_bindgen]
pub fn check(request: &str, callbacks: host::Callbacks) -> Result<Vec<usize>, JsError> {
    run::check(&serde_json::from_str(request)?, &callbacks.into()).map_err(thrown)
}

/// Carries out a `run::Request`, and returns the notes for the user.
#[wasm_bindgen]
pub fn run(request: &str, callbacks: host::Callbacks) -> Result<Vec<String>, JsError> {
    run::run(&serde_json::from_str(request)?, &callbacks.into()).map_err(thrown)
}

/// Compares the first `before` inputs of a `run::Request` with the others, and returns HTML.
#[wasm_bindgen]
pub fn compare(request: &str, before: usize, callbacks: host::Callbacks) -> Result<String, JsError> {
    run::compare(&serde_json::from_str(request)?, before, &callbacks.into()).map_err(thrown)
}

fn thrown(error: Error) -> JsError {
    JsError::new(&error.to_string())
}
