//! A picture of compile time against run time, as SVG. Both axes are logarithmic.

use std::ops::Range;

const SIZE: [f64; 2] = [720.0, 400.0];
/// Where the axes run on the page. Greater times lie to the right and higher up.
const AREA: [Range<f64>; 2] = [70.0..700.0, 345.0..20.0];

/// A contender, with its typical CPU time to compile a program and to run it, in milliseconds.
pub struct Point {
    pub name: String,
    pub times: [f64; 2],
}

/// The round numbers that an axis shows, from one below all the points to one above.
fn ticks(values: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let (least, greatest) = (values.clone().fold(f64::MAX, f64::min), values.fold(0.0, f64::max));
    let round: Vec<_> =
        (-3..9).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power))).collect();
    let first = round.iter().rposition(|&tick| 1.1 * tick <= least).unwrap_or(0);
    let last = round.iter().position(|&tick| tick >= 1.1 * greatest).unwrap_or(round.len() - 1);
    round[first..=last].to_vec()
}

pub fn draw(points: &[Point]) -> String {
    let ticks = [0, 1].map(|axis| ticks(points.iter().map(|point| point.times[axis])));
    let place = |axis: usize, value: f64| {
        let (low, high, Range { start, end }) =
            (ticks[axis][0], ticks[axis][ticks[axis].len() - 1], &AREA[axis]);
        (start + (end - start) * (value / low).ln() / (high / low).ln()).round()
    };
    let text = |x: f64, y: f64, anchor: &str, words: &str| {
        let words = words.replace('&', "&amp;").replace('<', "&lt;");
        format!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"{anchor}\">{words}</text>\n")
    };
    let ([width, height], [across, up]) = (SIZE, &AREA);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n"
    );
    for &tick in &ticks[0] {
        svg += &format!("<path d=\"M{} {}V{}\" stroke=\"#ddd\"/>\n", place(0, tick), up.start, up.end);
        svg += &text(place(0, tick), up.start + 18.0, "middle", &tick.to_string());
    }
    for &tick in &ticks[1] {
        svg +=
            &format!("<path d=\"M{} {}H{}\" stroke=\"#ddd\"/>\n", across.start, place(1, tick), across.end);
        svg += &text(across.start - 8.0, place(1, tick) + 4.0, "end", &tick.to_string());
    }
    svg += &text(across.start.midpoint(across.end), height - 12.0, "middle", "CPU time to compile, ms");
    let title = text(-up.start.midpoint(up.end), 18.0, "middle", "Run time of the code, ms");
    svg += &format!("<g transform=\"rotate(-90)\">{title}</g>\n");
    for Point { name, times } in points {
        let [x, y] = [0, 1].map(|axis| place(axis, times[axis]));
        let (colour, offset) = if name.starts_with("quillon") { ("#c33", 22.0) } else { ("#357", -12.0) };
        svg += &format!("<circle cx=\"{x}\" cy=\"{y}\" r=\"6\" fill=\"{colour}\"/>\n");
        svg += &text(x, y + offset, "middle", name);
    }
    svg + "</svg>\n"
}

#[test]
fn an_axis_has_room_around_its_points() {
    assert_eq!(ticks([21.0, 480.0].into_iter()), [10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0]);
}
