//! Keeps the plugin reference in docs/pipelines.md equal to what the registry says.

use std::fs;

use clscope_core::{Descriptor, OptionInfo};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/pipelines.md");
const MARK: &str = "<!-- The rest of this page is generated from the plugins. -->\n";

#[test]
fn the_plugin_reference_is_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (by_hand, _) = page.split_once(MARK).unwrap();
    let reference: String = clscope_plugins::registry().iter().map(section).collect();
    let current = format!("{by_hand}{MARK}{reference}");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(PAGE, current).unwrap();
    } else {
        let command = "UPDATE=1 cargo test -p clscope --test reference";
        assert!(page == current, "docs/pipelines.md is stale. Rewrite it with: {command}");
    }
}

fn section(plugin: &Descriptor) -> String {
    let rows: String = plugin.options().iter().map(row).collect();
    let head =
        if rows.is_empty() { "" } else { "\n| Option | Takes | Default | Meaning |\n|---|---|---|---|\n" };
    format!("\n### `{}`\n\n{}.\n{head}{rows}", plugin.name, plugin.about)
}

fn row(option: &OptionInfo) -> String {
    let choices: Vec<_> = option.choices.iter().map(|choice| format!("`{choice}`")).collect();
    let takes = if choices.is_empty() { option.value_type.clone() } else { choices.join(", ") };
    let takes = if option.list { format!("list of {takes}") } else { takes };
    let default = match &option.default {
        Some(value) => format!("`{}`", value.to_string().replace("\",\"", "\", \"")),
        None if option.required => "required".into(),
        None => String::new(),
    };
    format!("| `{}` | {takes} | {default} | {} |\n", option.key, option.about.replace('|', "\\|"))
}
