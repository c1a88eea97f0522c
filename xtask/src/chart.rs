//! `cargo xtask chart`: the README's table of speeds, as a picture.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::shell::workspace;

const PICTURE: &str = "docs/speed.svg";

/// In pixels: where the bars start, the length of a ratio of one, and the height of a row.
const LEFT: f64 = 400.0;
const UNIT: f64 = 90.0;
const ROW: f64 = 24.0;

/// A row of the table, whose figure is `ratio` or `least to greatest`.
#[derive(Debug, PartialEq)]
struct Bar<'a> {
    case: &'a str,
    figure: &'a str,
    least: f64,
    greatest: f64,
}

fn bar(row: &str) -> Option<Bar<'_>> {
    let (case, figure) = row.trim_matches(['|', ' ']).split_once(" | ")?;
    let (least, greatest) = figure.split_once(" to ").unwrap_or((figure, figure));
    Some(Bar { case, figure, least: least.parse().ok()?, greatest: greatest.parse().ok()? })
}

fn bars(readme: &str) -> Result<Vec<Bar<'_>>> {
    let section = readme.lines().skip_while(|&line| line != "## Speed").skip(1);
    let rows =
        section.take_while(|line| !line.starts_with('#')).filter(|line| line.starts_with('|'));
    let bars: Vec<_> = (rows.skip(2))
        .map(|row| bar(row).with_context(|| format!("expected a case and a ratio in `{row}`")))
        .collect::<Result<_>>()?;
    ensure!(!bars.is_empty(), "the README has no table under `## Speed`");
    Ok(bars)
}

fn label(markdown: &str) -> String {
    markdown.replace('`', "").replace('&', "&amp;").replace('<', "&lt;")
}

/// A bar is solid up to its least ratio, and pale from there to its greatest.
fn draw(bars: &[Bar<'_>]) -> String {
    let longest = bars.iter().map(|bar| bar.greatest).fold(1.0, f64::max);
    let (width, bottom) = (LEFT + UNIT * longest + 80.0, ROW * (bars.len() + 2) as f64);
    let (height, parity) = (bottom + ROW + 8.0, LEFT + UNIT);
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        format!(
            r#"<text x="{LEFT}" y="{ROW}" font-weight="bold">Times as fast as the best peer</text>"#
        ),
    ];
    for (position, bar) in bars.iter().enumerate() {
        let top = ROW * (position + 2) as f64 - 4.0;
        let colour = if bar.least < 1.0 { "#c2571a" } else { "#2b6cb0" };
        for (ratio, opacity) in [(bar.greatest, 0.35), (bar.least, 1.0)] {
            lines.push(format!(
                r#"<rect x="{LEFT}" y="{top}" width="{:.0}" height="16" fill="{colour}" opacity="{opacity}"/>"#,
                UNIT * ratio
            ));
        }
        let (y, before, after) =
            (top + 13.0, LEFT - 8.0, LEFT + UNIT * bar.greatest.max(1.0) + 6.0);
        let (case, figure) = (label(bar.case), bar.figure);
        lines.push(format!(r#"<text x="{before}" y="{y}" text-anchor="end">{case}</text>"#));
        lines.push(format!(r#"<text x="{after:.0}" y="{y}">{figure}</text>"#));
    }
    let (top, below) = (ROW * 1.5, bottom + 16.0);
    lines.extend([
        format!(r#"<path d="M{parity} {top}V{bottom}" stroke="black" stroke-dasharray="3"/>"#),
        format!(r#"<text x="{parity}" y="{below}" text-anchor="middle">equally fast</text>"#),
        "</svg>\n".to_owned(),
    ]);
    lines.join("\n")
}

fn from_readme() -> Result<String> {
    Ok(draw(&bars(&fs::read_to_string(workspace().join("README.md"))?)?))
}

pub(crate) fn write() -> Result<()> {
    fs::write(workspace().join(PICTURE), from_readme()?).context(PICTURE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_picture_shows_the_readmes_figures() -> Result<()> {
        let picture = fs::read_to_string(workspace().join(PICTURE))?;
        assert!(picture.lines().eq(from_readme()?.lines()), "run `cargo xtask chart`");
        Ok(())
    }

    #[test]
    fn a_row_is_a_ratio_or_a_range_and_its_case_stays_text() -> Result<()> {
        let table = "## Speed\n| case | ratio |\n|---|---|\n| `a<b` & c | 0.5 to 2 |\n";
        let found = bars(table)?;
        assert_eq!(
            found,
            [Bar { case: "`a<b` & c", figure: "0.5 to 2", least: 0.5, greatest: 2.0 }]
        );
        assert!(draw(&found).contains(">a&lt;b &amp; c<"));
        assert!(bars(&table.replace("0.5", "half")).is_err());
        Ok(())
    }
}
