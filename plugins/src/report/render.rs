//! Tables as text, JSON and CSV.

use std::collections::BTreeMap;

use clscope_core::Result;
use serde_json::{Map, Value};

use super::table::{PER_DEVICE, Section, Table};
use crate::units;

/// Names longer than this get a line of their own.
const WIDEST: usize = 48;

pub struct Document {
    pub tables: Vec<(Section, Table)>,
    /// What a reader must know to trust the tables.
    pub notes: Vec<String>,
}

impl Document {
    pub fn json(&self) -> String {
        let mut members = Map::new();
        for (section, table) in &self.tables {
            let mut rows = table.objects();
            let value = if *section == Section::Run { rows.remove(0) } else { rows.into() };
            members.insert(section.key().into(), value);
        }
        members.insert("notes".into(), self.notes.clone().into());
        format!("{:#}\n", Value::from(members))
    }

    pub fn csv(&self) -> Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for (_, table) in &self.tables {
            writer.write_record(table.columns.iter().map(|column| column.0))?;
            for row in &table.rows {
                writer.write_record(row.iter().map(|cell| match cell {
                    // A spreadsheet would run these as formulas.
                    Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
                        format!("'{text}")
                    }
                    Value::String(text) => text.clone(),
                    Value::Null => String::new(),
                    other => other.to_string(),
                }))?;
            }
        }
        Ok(writer.into_inner()?)
    }

    /// Shows at most `limit` rows of each table, and at most that many devices; 0 is all.
    pub fn text(&self, limit: usize) -> String {
        let limit = if limit == 0 { usize::MAX } else { limit };
        let mut blocks = Vec::new();
        for (section, table) in &self.tables {
            let title = section.title();
            match section {
                Section::Run => blocks.push(format!("{title}\n{}", list(table))),
                Section::Advice => blocks.push(format!("{title}\n{}", advice(table))),
                _ if table.columns.starts_with(&PER_DEVICE) => blocks.extend(by_device(title, table, limit)),
                _ if table.rows.is_empty() => {}
                _ => blocks.push(format!("{title}\n{}", grid(table, &Vec::from_iter(&table.rows), limit))),
            }
        }
        if !self.notes.is_empty() {
            blocks
                .push(self.notes.iter().map(|note| format!("Note: {}\n", units::printable(note))).collect());
        }
        blocks.join("\n")
    }
}

fn cell(key: &str, value: &Value) -> String {
    match (value, value.as_u64()) {
        (Value::Null, _) => String::new(),
        (Value::String(text), _) => units::printable(text),
        (_, Some(ns)) if key.ends_with("_ns") => units::time(ns),
        (_, Some(bytes)) if key == "bytes" => units::bytes(bytes),
        (_, Some(rate)) if key == "bytes_per_s" => units::bytes(rate) + "/s",
        (_, Some(count)) => units::count(count),
        (Value::Number(number), _) if number.is_f64() => units::percent(number.as_f64().unwrap_or(0.0)),
        (other, _) => other.to_string(),
    }
}

/// The one row of a table, a cell to a line.
fn list(table: &Table) -> String {
    let cells = table.columns.iter().zip(table.rows.iter().flatten());
    let shown = cells.filter(|((_, heading), value)| !heading.is_empty() && !value.is_null());
    shown.map(|((key, heading), value)| format!("  {heading:14} {}\n", cell(key, value))).collect()
}

fn advice(table: &Table) -> String {
    let paragraph = |(number, advice): (usize, Value)| {
        let [stake, title, evidence, remedy] =
            ["at_stake_ns", "title", "evidence", "remedy"].map(|key| cell(key, &advice[key]));
        format!("  {number}. {title}: up to {stake} at stake\n     {evidence}\n     {remedy}\n")
    };
    if table.rows.is_empty() {
        "  none\n".into()
    } else {
        (1..).zip(table.objects()).map(paragraph).collect()
    }
}

fn by_device(title: &str, table: &Table, limit: usize) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in &table.rows {
        groups.entry((cell("", &row[1]), cell("", &row[0]))).or_default().push(row);
    }
    let blocks = groups.iter().take(limit).map(|((process, device), rows)| {
        format!("{title} on {device}, in {process}\n{}", grid(table, rows, limit))
    });
    let more = groups.len().saturating_sub(limit) as u64;
    blocks.chain((more > 0).then(|| format!("… and on {}\n", units::counted(more, "more device")))).collect()
}

/// Rows under their headings: text to the left, numbers to the right. Empty columns are left out.
pub fn grid(table: &Table, rows: &[&Vec<Value>], limit: usize) -> String {
    let shown = &rows[..limit.min(rows.len())];
    let mut lines = vec![String::new(); shown.len() + 1];
    let mut indent = 0;
    for (at, (key, heading)) in table.columns.iter().enumerate() {
        if heading.is_empty() || shown.iter().all(|row| row[at].is_null()) {
            continue;
        }
        let cells = Vec::from_iter(
            [heading.to_string()].into_iter().chain(shown.iter().map(|row| cell(key, &row[at]))),
        );
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(WIDEST);
        let is_text = shown.iter().any(|row| row[at].is_string());
        indent += 2 + width;
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &match is_text {
                true if cell.chars().count() > width => format!("  {cell}\n{:indent$}", ""),
                true => format!("  {cell:width$}"),
                false => format!("  {cell:>width$}"),
            };
        }
    }
    if rows.len() > limit {
        lines.push(format!("  … and {} more", units::count((rows.len() - limit) as u64)));
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}
