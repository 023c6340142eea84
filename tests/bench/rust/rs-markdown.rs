//! Parses a long document that uses all of CommonMark and its extensions, and renders it as HTML.

mod workload;

use pulldown_cmark::{Event, Options, Parser, html};
use workload::Workload;

/// Each `%` stands for a few words.
const BLOCKS: [&str; 10] = [
    "## % {#id .class}",
    "% *a % **b % b** a* ~~c % c~~ `%` \"%\" -- it's &amp; &#x3b1; \\* $x^2$ %",
    "- %\n  1. %\n\n     %\n- [x] %",
    "> [!NOTE]\n> %\n> > %",
    "```rust\n%\n<&>\n```\n\n    %",
    "| a | b |\n|:--|--:|\n| % | *x* |\n| `\\|` | % |",
    "[%](/path?a=b&c=é \"title\") ![%][Label] <mailto:a@example.org> [missing] [[wiki]]\n\n[label]: /target",
    "<div class=\"x\">\n%\n</div>\n\n% <b>%</b> <!-- % -->",
    "%[^note]\n\n[^note]: %\n\n---",
    "%\n===\n\nterm\n: %",
];

fn main() {
    Workload::run(|work| {
        let mut document = String::new();
        for _ in 0..20_000 {
            for (index, piece) in BLOCKS[work.below(BLOCKS.len())].split('%').enumerate() {
                if index > 0 {
                    document += &work.prose(4);
                }
                document += piece;
            }
            document += "\n\n";
        }
        for options in [Options::empty(), Options::all()] {
            let mut page = String::new();
            html::push_html(&mut page, Parser::new_ext(&document, options));
            work.mix_text(&page);
            work.end_phase("html");
        }
        for (event, range) in Parser::new_ext(&document, Options::all()).into_offset_iter().take(20_000) {
            work.mix(range.end);
            match event {
                // Cutting inside a character panics.
                Event::Text(text) => work.mix_unwind(|work| work.mix_text(&text[text.len() / 2..])),
                event => work.mix_text(&format!("{event:?}")),
            }
        }
        work.end_phase("events");
    });
}
