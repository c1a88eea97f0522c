//! The names that headers give to indices, values and labels.

use super::TableFormat;

/// Names for the row and for the column of an entry.
const TRIPLET_ENDS: &[[&str; 2]] = &[
    ["row", "col"],
    ["row", "column"],
    ["rows", "cols"],
    ["rows", "columns"],
    ["irow", "jcol"],
    ["irow", "icol"],
    ["irn", "jcn"],
    ["level0", "level1"],
    ["user", "item"],
    ["user", "movie"],
];
/// Names for the two vertices of an edge.
const EDGE_ENDS: &[[&str; 2]] = &[
    ["source", "target"],
    ["source", "destination"],
    ["source", "dest"],
    ["source", "sink"],
    ["src", "dst"],
    ["src", "dest"],
    ["src", "tgt"],
    ["src", "trg"],
    ["from", "to"],
    ["origin", "destination"],
    ["sender", "receiver"],
    ["1", "2"],
    ["a", "b"],
];
/// Names that a dense table's columns may have too.
const SHORT_TRIPLET_ENDS: &[[&str; 2]] = &[["i", "j"], ["ii", "jj"], ["ia", "ja"], ["r", "c"]];
const SHORT_EDGE_ENDS: &[[&str; 2]] = &[["u", "v"], ["start", "end"]];
/// Words that may stand beside those names, as in `FromNodeId` and `row_index`.
const FILLERS: &[&str] = &["index", "idx", "ind", "number", "id", "node", "vertex"];

/// Names for the value, of which the first is preferred.
pub(super) const VALUES: &[&str] =
    &["value", "weight", "values", "weights", "val", "data", "entry", "aij", "x", "v", "w"];
pub(super) const PARTS: [&[&str]; 2] = [&["real", "re"], &["imag", "im", "imaginary"]];
/// Columns that only tell the rows apart.
pub(super) const LABELS: &[&str] =
    &["id", "label", "name", "no", "rowid", "rownames", "rowname", "field1", "level0"];
/// Columns that give each row's place, if they stand alone.
pub(super) const POSITIONS: &[&str] =
    &["index", "idx", "row", "i", "node", "dof", "vertex", "nodeid"];
/// Columns of an edge list that are no weight.
pub(super) const ATTRIBUTES: &[&str] =
    &["time", "timestamp", "date", "year", "key", "type", "kind", "timeset"];

/// A name in lower case, with only its letters and digits, and without a unit in brackets.
pub(super) fn normalised(name: &str) -> String {
    let before_unit = name.split(['(', '[']).next().unwrap_or_default();
    before_unit.chars().filter(|mark| mark.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A column's name without filler words. `node1` and `node_a` leave a digit or a letter, which
/// alone would mean nothing.
fn core_of(name: &str) -> String {
    let core = FILLERS.iter().fold(name.to_owned(), |name, filler| name.replace(filler, ""));
    if core == name && matches!(name, "1" | "2" | "a" | "b") { String::new() } else { core }
}

/// Two columns that give each entry's position.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub(super) columns: [usize; 2],
    pub(super) format: TableFormat,
    /// Whether their names could not be those of a dense table.
    pub(super) is_certain: bool,
}

pub(super) fn find_ends(names: &[String]) -> Option<Ends> {
    let cores: Vec<_> = names.iter().map(|name| core_of(name)).collect();
    let find = |wanted: &str| {
        (0..names.len())
            .find(|&k| names[k] == wanted || cores[k] == wanted && wanted.len() < names[k].len())
    };
    let place = |wanted: &str| find(wanted).filter(|&k| !cores[k].is_empty());
    [
        (TRIPLET_ENDS, TableFormat::Triplets, true),
        (EDGE_ENDS, TableFormat::Edges, true),
        (SHORT_TRIPLET_ENDS, TableFormat::Triplets, false),
        (SHORT_EDGE_ENDS, TableFormat::Edges, false),
    ]
    .into_iter()
    .find_map(|(pairs, format, is_certain)| {
        let columns = pairs.iter().find_map(|pair| Some([place(pair[0])?, place(pair[1])?]))?;
        Some(Ends { columns, format, is_certain })
    })
}

pub(super) fn names_two_ends<'n>(names: impl Iterator<Item = &'n str>) -> bool {
    find_ends(&names.map(normalised).collect::<Vec<_>>()).is_some()
}

/// The names in a comment above rows of this width, if it names their positions.
pub(super) fn in_comment(comment: &str, width: usize) -> Option<Vec<String>> {
    let words = comment.split([',', ';', '\t', ' ']).filter(|word| !word.is_empty());
    let mut names: Vec<_> = words.map(str::to_owned).collect();
    // A spreadsheet's header may have `#` as the name of its first column.
    if comment.starts_with([',', ';']) {
        names.insert(0, String::new());
    }
    let is_indexed = names.len() == width
        && names
            .first()
            .is_some_and(|name| name.is_empty() || POSITIONS.contains(&&*normalised(name)));
    (is_indexed || names.len() <= width && names_two_ends(names.iter().map(String::as_str)))
        .then_some(names)
}

/// Whether the name's last word is `id`, as in `edge ID`, `sample_id` and `EdgeId`.
pub(super) fn is_identifier(name: &str) -> bool {
    let last_word = name.rsplit(|mark: char| !mark.is_alphanumeric()).next().unwrap_or_default();
    last_word.eq_ignore_ascii_case("id")
        || name.ends_with("Id")
        || name.strip_suffix("ID").is_some_and(|rest| rest.ends_with(char::is_lowercase))
        || name == "eid"
}
