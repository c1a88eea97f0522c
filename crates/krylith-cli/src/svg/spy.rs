//! Where a matrix's entries are.

use krylith::{CrsGraph, Index, Result, Space};

use super::{Anchor, INK, Picture, escaped};

const SIDE: f64 = 512.0;
const MARGIN: f64 = 64.0;
/// A larger matrix is shown as cells of several rows and columns, darker where they are fuller.
const MAX_CELLS: usize = 256;
const SHADES: usize = 4;

pub(crate) fn spy<S: Space, I: Index>(
    title: &str,
    comments: &[String],
    graph: &CrsGraph<S, I>,
) -> Result<Picture> {
    let (rows, cols) = graph.shape();
    let (cell_rows, cell_cols) = (rows.clamp(1, MAX_CELLS), cols.clamp(1, MAX_CELLS));
    let cell = |index: usize, of: usize, cells: usize| {
        (index as u128 * cells as u128 / of as u128) as usize
    };
    let mut counts = vec![0usize; cell_rows * cell_cols];
    let (offsets, columns) = (graph.offsets().to_vec()?, graph.columns().to_vec()?);
    for (row, bounds) in offsets.windows(2).enumerate() {
        let line = &mut counts[cell(row, rows, cell_rows) * cell_cols..];
        for column in &columns[bounds[0].to_usize()..bounds[1].to_usize()] {
            line[cell(column.to_usize(), cols, cell_cols)] += 1;
        }
    }

    let extent =
        |len: usize| (SIDE * len as f64 / rows.max(cols).max(1) as f64).max(SIDE / 16.0).round();
    let (width, height) = (extent(cols), extent(rows));
    let left = MARGIN + (SIDE - width) / 2.0;
    let subtitle = format!("{rows} × {cols}, {} entries", graph.nnz());
    let mut picture = Picture::new((SIDE + 2.0 * MARGIN, height + MARGIN + 32.0), title, &subtitle);
    if !comments.is_empty() {
        picture.element(format_args!("<desc>{}</desc>", escaped(&comments.join("\n"))));
    }
    let (x_scale, y_scale) = (width / cell_cols as f64, height / cell_rows as f64);
    picture.element(format_args!(
        r#"<g transform="translate({left} {MARGIN}) scale({x_scale} {y_scale})" fill="{INK}" shape-rendering="crispEdges">"#
    ));
    let fullest = counts.iter().copied().max().unwrap_or(0).max(1);
    for shade in 1..=SHADES {
        let cells = counts
            .iter()
            .enumerate()
            .filter(|&(_, count)| (count * SHADES).div_ceil(fullest) == shade);
        let path: String =
            cells.map(|(k, _)| format!("M{} {}h1v1h-1z", k % cell_cols, k / cell_cols)).collect();
        if !path.is_empty() {
            picture.element(format_args!(
                r#"<path fill-opacity="{:.2}" d="{path}"/>"#,
                (shade + 1) as f64 / (SHADES + 1) as f64
            ));
        }
    }
    picture.element(format_args!("</g>"));
    picture.frame((left, MARGIN), (width, height));
    picture.text((left - 6.0, MARGIN + height), Anchor::End, &rows.to_string());
    picture.text((left + width, MARGIN + height + 16.0), Anchor::End, &cols.to_string());
    Ok(picture)
}
