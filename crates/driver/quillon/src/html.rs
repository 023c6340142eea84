//! One page that shows a function after each pass, side by side.

use std::fmt::Write;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// A function's text after one pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The pass.
    pub pass: &'static str,
    /// The text; empty once the function has been removed.
    pub text: String,
}

/// The page loads nothing and runs nothing.
const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 14px system-ui, sans-serif; }
body { margin: 0; padding: 12px; height: 100vh; box-sizing: border-box; display: flex; flex-direction: column; }
h1 { font-size: 18px; margin: 0; overflow-wrap: anywhere; }
p { margin: 4px 0 10px; }
main { display: flex; gap: 6px; flex: 1; min-height: 0; overflow-x: auto; }
details, .same { flex: none; border: 1px solid #8886; border-radius: 4px; }
details { overflow: auto; max-width: 56em; }
summary { position: sticky; top: 0; left: 0; padding: 6px; cursor: pointer; font-weight: 600; background: Canvas; }
details:not([open]) summary, .same { writing-mode: vertical-rl; }
.same { padding: 6px 2px; color: GrayText; border-style: dashed; }
small { font-weight: 400; color: GrayText; }
pre { margin: 0; padding: 6px; font: 12px/1.4 ui-monospace, monospace; width: max-content; }
ins, del { text-decoration: none; color: inherit; }
ins { background: #2da44e40; }
del { background: #cf222e30; }
</style>
"#;

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A line without the numbers of unnamed values, which shift whenever one before them goes.
fn shape(line: &str) -> String {
    let (mut shape, mut is_number) = (String::new(), true);
    for c in line.split(" ; ").next().unwrap_or(line).trim_end().chars() {
        is_number = matches!(c, '%' | '!' | '#') || is_number && c.is_ascii_digit();
        shape.extend((!is_number || !c.is_ascii_digit()).then_some(c));
    }
    shape
}

/// The page for the snapshots of the function `name`.
pub fn render_html(name: &str, snapshots: &[Snapshot]) -> String {
    let name = escape(name);
    let mut page = format!(
        "{HEAD}<title>{name}</title>\n<h1>@{name}</h1>\n<p>The function after each pass. Lines that are \
         <ins>new</ins>, or that the next change <del>removes</del>, are marked. Click a heading to fold it.</p>\n<main>\n"
    );
    let runs: Vec<_> = snapshots.chunk_by(|a, b| a.text == b.text).collect();
    let shapes: Vec<Vec<_>> = runs.iter().map(|run| run[0].text.lines().map(shape).collect()).collect();
    let mut marks: Vec<_> = shapes.iter().map(|lines| vec![None; lines.len()]).collect();
    for (index, pair) in shapes.windows(2).enumerate() {
        for edit in capture_diff_slices(Algorithm::Myers, &pair[0], &pair[1]) {
            if edit.tag() != DiffTag::Equal {
                marks[index][edit.old_range()].iter_mut().for_each(|mark| *mark = mark.or(Some("del")));
                marks[index + 1][edit.new_range()].fill(Some("ins"));
            }
        }
    }
    for (run, marks) in runs.iter().zip(marks) {
        let Snapshot { pass, text } = &run[0];
        let size = match text.lines().count() {
            0 => "removed".into(),
            lines => format!("{lines} lines"),
        };
        _ = write!(page, "<details open><summary>{} <small>{size}</small></summary><pre>", escape(pass));
        for (line, mark) in text.lines().zip(marks) {
            _ = match mark {
                Some(tag) => writeln!(page, "<{tag}>{}</{tag}>", escape(line)),
                None => writeln!(page, "{}", escape(line)),
            };
        }
        page += "</pre></details>\n";
        if run.len() > 1 {
            let passes: Vec<_> = run[1..].iter().map(|same| escape(same.pass)).collect();
            _ = writeln!(page, "<div class=\"same\">unchanged by {}</div>", passes.join(", "));
        }
    }
    page + "</main>\n</html>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_changes_are_marked() {
        let snapshot = |pass, text: &str| Snapshot { pass, text: text.into() };
        let first = "%1 = call @\"<script>\"\n%2 = add";
        let page = render_html(
            "</title><b>&",
            &[snapshot("input", first), snapshot("a", first), snapshot("b", "%1 = add\nret")],
        );
        assert!(
            !page.contains("<script>")
                && !page.contains("<b>")
                && page.contains("@&lt;/title&gt;&lt;b&gt;&amp;")
        );
        assert!(
            page.contains("<del>%1 = call @\"&lt;script&gt;\"</del>\n%2 = add\n")
                && page.contains("unchanged by a")
        );
        assert!(page.contains("<pre>%1 = add\n<ins>ret</ins>"));
    }
}
