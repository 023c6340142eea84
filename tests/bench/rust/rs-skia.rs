//! Fills and strokes curves with colours, gradients and blend modes.

mod workload;

use tiny_skia::*;
use workload::Workload;

const SIZE: usize = 400;

fn point(work: &mut Workload) -> Point {
    Point::from_xy(work.below(4 * SIZE) as f32 / 4.0, work.below(4 * SIZE) as f32 / 4.0)
}

fn colour(work: &mut Workload) -> Color {
    let [red, green, blue, alpha] = (work.below(1 << 32) as u32).to_le_bytes();
    Color::from_rgba8(red, green, blue, alpha | 64)
}

fn curve(work: &mut Workload) -> Path {
    let [a, b, c, d, e, f] = std::array::from_fn(|_| point(work));
    let mut path = PathBuilder::new();
    path.move_to(a.x, a.y);
    path.cubic_to(b.x, b.y, c.x, c.y, d.x, d.y);
    path.quad_to(e.x, e.y, f.x, f.y);
    path.close();
    path.finish().unwrap()
}

fn paint(work: &mut Workload) -> Paint<'static> {
    let stops = [0.0, 0.4, 1.0].map(|at| GradientStop::new(at, colour(work))).to_vec();
    let (from, to, transform) = (point(work), point(work), Transform::identity());
    let gradient = match work.below(5) {
        0 => LinearGradient::new(from, to, stops, SpreadMode::Reflect, transform),
        1 => RadialGradient::new(from, from, 150.0, stops, SpreadMode::Pad, transform),
        _ => None,
    };
    let modes = [BlendMode::SourceOver, BlendMode::SourceOver, BlendMode::Multiply, BlendMode::Screen];
    let shader = gradient.unwrap_or(Shader::SolidColor(colour(work)));
    Paint { shader, blend_mode: modes[work.below(modes.len())], ..Paint::default() }
}

fn mix_pixels(work: &mut Workload, pixmap: &Pixmap, phase: &str) {
    pixmap.data().as_chunks().0.iter().for_each(|&word| work.mix(usize::from_le_bytes(word)));
    work.end_phase(phase);
}

fn main() {
    Workload::run(|work| {
        let mut pixmap = Pixmap::new(SIZE as u32, SIZE as u32).unwrap();
        let skew = Transform::from_row(1.1, 0.1, -0.1, 0.9, 5.0, -8.0);
        for _ in 0..60 {
            pixmap.fill_path(&curve(work), &paint(work), FillRule::EvenOdd, skew, None);
        }
        mix_pixels(work, &pixmap, "fill");
        for index in 0..60 {
            let dash = StrokeDash::new(vec![20.0, 9.0], 0.0).filter(|_| index % 3 == 0);
            let stroke = Stroke { width: (index % 7) as f32, line_join: LineJoin::Round, dash, ..Stroke::default() };
            pixmap.stroke_path(&curve(work), &paint(work), &stroke, Transform::identity(), None);
        }
        mix_pixels(work, &pixmap, "stroke");
        let smooth = PixmapPaint { quality: FilterQuality::Bilinear, ..PixmapPaint::default() };
        pixmap.draw_pixmap(0, 0, pixmap.clone().as_ref(), &smooth, skew, None);
        mix_pixels(work, &pixmap, "resample");
    });
}
