//! Figures and names in reports.

/// Such as `1 block` or `2 blocks`.
pub fn plural(count: impl std::fmt::Display, thing: &str) -> String {
    let count = count.to_string();
    format!("{count} {thing}{}", if count == "1" { "" } else { "s" })
}

/// To three digits, such as `12.5 ms`.
pub fn show_time(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms")];
    let (unit, name) = units.into_iter().find(|(unit, _)| seconds.abs() >= 0.9995 * unit).unwrap_or((1e-6, "µs"));
    let decimals = [99.95, 9.995].into_iter().filter(|&bound| (seconds / unit).abs() < bound).count();
    format!("{:.decimals$} {name}", seconds / unit)
}

/// Text that stays text in SVG.
pub fn escape(text: &str) -> String {
    let text: String = text.chars().filter(|letter| !letter.is_control()).collect();
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
