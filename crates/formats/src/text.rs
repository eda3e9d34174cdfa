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

/// The name that was probably meant.
pub fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |name: &str| strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    let is_near = |name: &&str| {
        let (short, long) = if name.len() < typed.len() { (*name, typed) } else { (typed, *name) };
        distance(name) <= (long.len() + 1) / 3 && distance(name) < long.len()
            || short.len() > 1 && long.starts_with(short)
    };
    names.filter(is_near).min_by_key(|name| distance(name))
}

/// Offers the name that was probably meant, or else all of them after `listing`.
pub fn suggest<'a>(typed: &str, names: impl Iterator<Item = &'a str>, listing: &str) -> String {
    let names: Vec<_> = names.collect();
    match nearest(typed, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => format!("{listing} none"),
        None => format!("{listing} {}", names.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_three_digits() {
        let shown = [2.5e-6, 0.000_999_9, 0.012_34, -0.25, 120.0].map(show_time);
        assert_eq!(shown, ["2.50 µs", "1.00 ms", "12.3 ms", "-250 ms", "120 s"]);
    }
}
