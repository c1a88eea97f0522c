//! Pictures as SVG. All text enters through [`escaped`], so a file name can never become markup.

mod convergence;
mod spy;

use std::fmt::{Arguments, Write};
use std::path::Path;

pub(crate) use convergence::{comparison, convergence};
use krylith::Result;
pub(crate) use spy::spy;

const INK: &str = "#1f4e8c";

/// `text` as XML character data. Characters that XML cannot hold are replaced.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&apos;"),
            '\0'..='\u{8}' | '\u{b}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => {
                escaped.push(char::REPLACEMENT_CHARACTER)
            }
            other => escaped.push(other),
        }
    }
    escaped
}

/// Which point of a text is at its position.
#[derive(Clone, Copy)]
enum Anchor {
    Start,
    Middle,
    End,
}

pub(crate) struct Picture {
    markup: String,
}

impl Picture {
    /// A white page with a heading and a line under it.
    fn new((width, height): (f64, f64), title: &str, subtitle: &str) -> Self {
        const LONGEST_HEADING: usize = 64;
        let mut picture = Self { markup: String::new() };
        picture.element(format_args!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">"#
        ));
        picture.element(format_args!("<title>{}</title>", escaped(title)));
        picture.element(format_args!(r#"<rect width="{width}" height="{height}" fill="white"/>"#));
        let hidden = title.chars().count().saturating_sub(LONGEST_HEADING);
        let heading: String =
            (hidden > 0).then_some('…').into_iter().chain(title.chars().skip(hidden)).collect();
        picture.element(format_args!(r#"<g font-size="14" font-weight="bold">"#));
        picture.text((width / 2.0, 24.0), Anchor::Middle, &heading);
        picture.element(format_args!("</g>"));
        picture.text((width / 2.0, 44.0), Anchor::Middle, subtitle);
        picture
    }

    /// Adds markup, which must hold no text from outside that has not been [`escaped`].
    fn element(&mut self, markup: Arguments<'_>) {
        // Writing to a `String` cannot fail.
        let _ = writeln!(self.markup, "{markup}");
    }

    fn text(&mut self, (x, y): (f64, f64), anchor: Anchor, text: &str) {
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        self.element(format_args!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#,
            escaped(text)
        ));
    }

    fn frame(&mut self, (x, y): (f64, f64), (width, height): (f64, f64)) {
        self.element(format_args!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="none" stroke="gray"/>"#));
    }

    pub(crate) fn save(self, path: &Path) -> Result<()> {
        krylith::io::replace_file(crate::output::destination(path), |file| {
            writeln!(file, "{}</svg>", self.markup)
        })
    }
}
