//! The figures as an SVG picture.

use loopcast_formats::text::{escape, show_time};

use super::figures::{Crossover, Figures, PARTS, Point, Series, Use};
use super::report::verdict;

const WIDTH: f64 = 960.0;
const MARGIN: f64 = 24.0;
/// Where the two columns of charts start, and their size.
const COLUMNS: [f64; 2] = [80.0, 550.0];
const CHART: (f64, f64) = (380.0, 260.0);
const LINE: f64 = 20.0;
/// These can be told apart by the colour-blind. The CPU has the first.
const DEVICE_COLOURS: [&str; 6] = ["#333333", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"];
const PART_COLOURS: [&str; 4] = ["#c8ccd2", "#8ecae6", "#3d5a80", "#f4a261"];
const STYLE: &str = "text{font:12px sans-serif;fill:#444}.title{font-size:18px;font-weight:bold;fill:#111}\
    .heading{font-size:13px;font-weight:bold;fill:#111}.middle{text-anchor:middle}.end{text-anchor:end}";

/// Such as `64Ki`.
fn show_size(size: u64) -> String {
    let units = [(1 << 30, "Gi"), (1 << 20, "Mi"), (1 << 10, "Ki")];
    let (unit, name) = units.into_iter().find(|&(unit, _)| size.is_multiple_of(unit)).unwrap_or((1, ""));
    format!("{}{name}", size / unit)
}

/// What one line shows, and whether it is dashed.
type Curve = (fn(&Point) -> f64, bool);

struct Picture<'a> {
    figures: &'a Figures,
    svg: String,
}

impl<'a> Picture<'a> {
    fn devices(&self) -> impl Iterator<Item = (&'a Series, &'static str)> + use<'a> {
        [&self.figures.cpu].into_iter().chain(&self.figures.others).zip(DEVICE_COLOURS.into_iter().cycle())
    }

    fn text(&mut self, (x, y): (f64, f64), class: &str, text: &str) {
        self.svg += &format!("<text x='{x:.1}' y='{y:.1}' class='{class}'>{}</text>\n", escape(text));
    }

    fn line(&mut self, points: &[(f64, f64)], colour: &str, width: f64, is_dashed: bool) {
        let points: String = points.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        let dashes = if is_dashed { " stroke-dasharray='5 4'" } else { "" };
        self.svg +=
            &format!("<polyline points='{points}' fill='none' stroke='{colour}' stroke-width='{width}'{dashes}/>\n");
    }

    fn circle(&mut self, (x, y): (f64, f64), radius: f64, fill: &str, stroke: &str) {
        self.svg += &format!("<circle cx='{x:.1}' cy='{y:.1}' r='{radius}' fill='{fill}' stroke='{stroke}'/>\n");
    }

    fn bar(&mut self, (x, y): (f64, f64), (width, height): (f64, f64), colour: &str, hint: &str) {
        let place = format!("x='{x:.1}' y='{y:.1}' width='{width:.1}' height='{height:.1}'");
        self.svg += &format!("<rect {place} fill='{colour}'><title>{}</title></rect>\n", escape(hint));
    }

    /// The width that each size has. They are evenly spaced, since each is a multiple of the last.
    fn slot(&self) -> f64 {
        CHART.0 / self.figures.cpu.points.len() as f64
    }

    fn x_of(&self, left: f64, size: u64) -> f64 {
        left + self.slot() * (self.figures.cpu.points.partition_point(|point| point.size < size) as f64 + 0.5)
    }

    /// A chart's heading, its labelled levels from the bottom up, and its sizes.
    fn frame(&mut self, (left, top): (f64, f64), height: f64, heading: &str, levels: &[String]) {
        self.text((left, top - 14.0), "heading", heading);
        for (number, label) in levels.iter().enumerate() {
            let y = top + height * (1.0 - number as f64 / (levels.len() - 1) as f64);
            self.line(&[(left, y), (left + CHART.0, y)], if number == 0 { "#888" } else { "#e4e4e4" }, 1.0, false);
            self.text((left - 8.0, y + 4.0), "end", label);
        }
        let figures = self.figures;
        for point in figures.cpu.points.iter().filter(|_| !figures.swept.is_empty()) {
            self.text((self.x_of(left, point.size), top + height + 17.0), "middle", &show_size(point.size));
        }
        self.text((left + CHART.0 / 2.0, top + height + 35.0), "middle", &figures.size_name());
    }

    /// Times against sizes, both on logarithmic scales. It gives the level of a time.
    fn chart(&mut self, (left, top): (f64, f64), heading: &str, curves: &[Curve]) -> impl Fn(f64) -> f64 + use<> {
        let power = |seconds: f64| seconds.max(1e-7).log10();
        let points = self.devices().flat_map(|(series, _)| series.own_points());
        let powers: Vec<_> = points.flat_map(|point| curves.iter().map(move |(time, _)| power(time(point)))).collect();
        let least = powers.iter().copied().fold(f64::INFINITY, f64::min).floor();
        let most = powers.iter().copied().fold(least + 1.0, f64::max).ceil();
        let level = |power: i32| show_time(10_f64.powi(power)).replace(".00 ", " ").replace(".0 ", " ");
        self.frame((left, top), CHART.1, heading, &Vec::from_iter((least as i32..=most as i32).map(level)));
        let y_of = move |seconds: f64| top + CHART.1 * (most - power(seconds)) / (most - least);
        for (series, colour) in self.devices() {
            for &(time, is_dashed) in curves {
                let places: Vec<_> = series.own_points().map(|it| (self.x_of(left, it.size), y_of(time(it)))).collect();
                self.line(&places, colour, if is_dashed { 1.5 } else { 2.0 }, is_dashed);
                places.iter().for_each(|&at| self.circle(at, 2.5, if is_dashed { "white" } else { colour }, colour));
            }
        }
        y_of
    }

    fn times(&mut self, top: f64) {
        let curves: [Curve; 2] = [(|it| it.single_shot, true), (|it| it.continuous, false)];
        let y_of = self.chart((COLUMNS[0], top), "Time of a call (dashed: single-shot)", &curves);
        for ((series, colour), manner) in self.devices().flat_map(|device| Use::BOTH.map(|manner| (device, manner))) {
            let Crossover::Between { from, .. } = series.crossover(&self.figures.cpu, manner) else { continue };
            for point in series.points.iter().filter(|point| point.size == from) {
                self.circle((self.x_of(COLUMNS[0], from), y_of(point.time(manner))), 8.0, "none", colour);
            }
        }
        let _ = self.chart((COLUMNS[1], top), "CPU time that a continuous call uses", &[(|it| it.cpu_time, false)]);
    }

    /// The share of each part in a device's single-shot calls.
    fn shares(&mut self, (left, top): (f64, f64), height: f64, series: &Series) {
        self.frame((left, top), height, &series.label(), &["0", "50%", "100%"].map(String::from));
        let width = (0.7 * self.slot()).min(48.0);
        for point in series.own_points() {
            let (whole, mut y) = (point.parts().iter().sum::<f64>().max(f64::MIN_POSITIVE), top + height);
            for ((seconds, name), colour) in point.parts().into_iter().zip(PARTS).zip(PART_COLOURS) {
                let (x, tall) = (self.x_of(left, point.size) - width / 2.0, height * seconds / whole);
                y -= tall;
                self.bar((x, y), (width, tall), colour, &format!("{name}: {}", show_time(seconds)));
            }
        }
    }

    /// Each device's colour, name and verdicts. It gives where they end.
    fn legend(&mut self, mut y: f64) -> f64 {
        for (number, (series, colour)) in self.devices().enumerate() {
            self.line(&[(MARGIN, y - 4.0), (MARGIN + 26.0, y - 4.0)], colour, 3.0, false);
            self.text((MARGIN + 34.0, y), "heading", &format!("{}: {}", series.label(), series.name));
            let said = |manner: Use| format!("{}: {}", manner.name(), verdict(self.figures, series, manner));
            let lines = match series.own_points().next() {
                _ if number == 0 => Vec::new(),
                Some(_) => Use::BOTH.map(said).into(),
                None => vec!["no loop ran on it".into()],
            };
            for line in lines {
                y += 0.85 * LINE;
                self.text((MARGIN + 34.0, y), "", &line);
            }
            y += 1.1 * LINE;
        }
        y
    }
}

pub fn draw(figures: &Figures) -> String {
    let mut picture = Picture { figures, svg: String::new() };
    picture.text((MARGIN, 34.0), "title", &format!("Where to run {}", figures.function));
    let top = picture.legend(64.0) + 1.5 * LINE;
    picture.times(top);
    let mut y = top + CHART.1 + 2.5 * LINE;
    let used: Vec<_> = figures.others.iter().filter(|series| series.own_points().next().is_some()).collect();
    if !used.is_empty() {
        y += LINE;
        picture.text((COLUMNS[0], y), "heading", "Where the time of a single-shot call goes");
        for (number, (name, colour)) in PARTS.into_iter().zip(PART_COLOURS).enumerate() {
            let x = COLUMNS[1] + 95.0 * number as f64;
            picture.bar((x, y - 11.0), (12.0, 12.0), colour, name);
            picture.text((x + 18.0, y), "", name);
        }
    }
    for row in used.chunks(COLUMNS.len()) {
        let (top, height) = (y + 2.2 * LINE, CHART.1 / 2.0);
        row.iter().zip(COLUMNS).for_each(|(series, left)| picture.shares((left, top), height, series));
        y = top + height + 2.5 * LINE;
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{y:.0}' viewBox='0 0 {WIDTH} {y:.0}'>\n\
         <style>{STYLE}</style>\n<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
        picture.svg
    )
}

#[cfg(test)]
mod tests {
    use super::super::figures::tests::series;
    use super::*;

    #[test]
    fn names_stay_text_and_a_crossover_is_ringed() {
        let device = Series { name: "<b>&\u{1}".into(), ..series("gpu:0", &[5.0, 0.0]) };
        let (cpu, others) = (series("cpu", &[1.0, 10.0]), vec![device, series("gpu:1", &[])]);
        let svg = draw(&Figures { function: "f".into(), swept: vec!["n".into()], cpu, others });
        assert!(svg.contains(">gpu:0: &lt;b&gt;&amp;<") && svg.contains("no loop ran on it"), "{svg}");
        assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        assert_eq!(svg.matches("r='8'").count(), 1);
    }
}
