//! The report as an SVG picture.

use loopcast_formats::text::escape;

use super::times::bin_of;
use super::{Report, edge, share, show};

const SIZE: (f64, f64) = (880.0, 470.0);
/// The chart's left, top, width and height.
const CHART: (f64, f64, f64, f64) = (70.0, 150.0, 780.0, 270.0);
const STYLE: &str = "text{font:12px sans-serif;fill:#444}.title{font-size:15px;font-weight:bold;fill:#111}\
    .middle{text-anchor:middle}.end{text-anchor:end}";

fn text(x: f64, y: f64, class: &str, text: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' class='{class}'>{}</text>\n", escape(text))
}

fn bar(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!("<rect x='{x:.1}' y='{y:.1}' width='{width:.1}' height='{height:.1}' fill='{colour}'/>\n")
}

impl Report {
    /// The histograms of block times and of the machine's jitter, with the deadline. Both axes are logarithmic.
    pub fn to_svg(&self) -> String {
        let ((width, height), (left, top, across, up)) = (SIZE, CHART);
        let mut svg =
            format!("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}'>\n");
        svg += &format!("<style>{STYLE}</style>\n{}", bar(0.0, 0.0, width, height, "white"));
        svg += &text(24.0, 30.0, "title", &self.headline());
        svg += &(text(24.0, 52.0, "", &self.conditions()) + &text(24.0, 70.0, "", &self.deadlines()));

        let (bins, deadline) = (self.bins(), self.period.map(bin_of));
        let slot = across / bins.len().max(1) as f64;
        let x_of = |bin: usize| left + (bin - bins.start) as f64 * slot;
        let most = self.times.bins.iter().chain(&self.jitter.bins).copied().max().unwrap_or(0);
        let y_of = |count: u64| top + up * (1.0 - share(count, most));
        for count in (0..19).map(|power| 10_u64.pow(power)).take_while(|&count| count <= most) {
            svg += &(bar(left, y_of(count), across, 1.0, "#e4e4e4")
                + &text(left - 6.0, y_of(count) + 4.0, "end", &count.to_string()));
        }
        let series = [("block time", &self.times, "#0072b2"), ("machine's jitter", &self.jitter, "#e69f00")];
        for (index, (name, times, colour)) in series.into_iter().enumerate() {
            let [median, rare, worst] = [times.median, times.percentile_99_9, times.worst].map(show);
            let y = 98.0 + 18.0 * index as f64;
            svg += &bar(24.0, y - 10.0, 12.0, 12.0, colour);
            svg += &text(42.0, y, "", &format!("{name}: median {median}, 99.9% {rare}, worst {worst}"));
            for (bin, &count) in times.bins.iter().enumerate().filter(|(_, count)| **count > 0) {
                let x = x_of(bin) + slot * (0.08 + 0.42 * index as f64);
                svg += &bar(x, y_of(count), 0.42 * slot, top + up - y_of(count), colour);
            }
        }
        svg += &bar(left, top + up, across, 1.0, "#444");
        for bin in (bins.start..=bins.end).step_by(bins.len().div_ceil(12).max(1)) {
            svg += &(bar(x_of(bin), top + up, 1.0, 5.0, "#444")
                + &text(x_of(bin), top + up + 20.0, "middle", &show(edge(bin))));
        }
        if let Some((period, bin)) = self.period.zip(deadline) {
            let x = x_of(bin) + slot * (period - edge(bin)).div_duration_f64(edge(bin + 1) - edge(bin)).min(1.0);
            svg += &(bar(x - 1.0, top - 6.0, 2.0, up + 6.0, "#c00000") + &text(x, top - 12.0, "middle", "deadline"));
        }
        svg + "</svg>\n"
    }
}
