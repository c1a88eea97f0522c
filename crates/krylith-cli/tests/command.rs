//! The `krylith` command, as scripts use it.

use std::fs;
use std::process::Command;

use krylith::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder in which the command runs.
struct Folder(TempDir);

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    /// Each file is given as its name, the end of its banner, and the rest with `;` for line ends.
    fn with(files: &[(&str, &str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, kind, body) in files {
            let text = format!("%%MatrixMarket matrix {kind}\n{}\n", body.replace("; ", "\n"));
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    fn run_with(&self, arguments: &[&str], environment: &[(&str, &str)]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_krylith"));
        let output = command
            .args(arguments)
            .envs(environment.iter().copied())
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap(), out, err }
    }

    fn run(&self, line: &str) -> Run {
        self.run_with(&line.split_whitespace().collect::<Vec<_>>(), &[])
    }

    /// The JSON of a command that must end with `status`.
    #[track_caller]
    fn json(&self, line: &str, status: i32) -> Value {
        let run = self.run(&format!("{line} --json"));
        assert_eq!(run.status, status, "{}", run.err);
        serde_json::from_str(&run.out).unwrap()
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn dense(&self, name: &str) -> Vec<Complex64> {
        let matrix = krylith::io::read_dense(&Serial::new().unwrap(), self.0.path().join(name));
        matrix.unwrap().to_vec(Layout::RowMajor).unwrap()
    }
}

#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&actual[key], value, "{key} in {actual}"));
}

const REAL: &str = "coordinate real general";

#[test]
fn solve_reports_the_promised_keys_and_writes_x() {
    let folder = Folder::with(&[]);
    let report = folder.json("solve poisson3d:12 --precond jacobi --out x.mtx", 0);
    assert_has(
        &report,
        json!({"converged": true, "reason": "converged", "method": "cg", "precond": "jacobi", "space": "threads"}),
    );
    assert!(
        report["iterations"].as_u64() > Some(10)
            && report["relative_residual"].as_f64().unwrap() <= 1e-8
    );
    assert!(report["setup_seconds"].is_f64() && report["solve_seconds"].is_f64());
    let x = folder.dense("x.mtx");
    assert!(x.len() == 1728 && x.iter().all(|x| (x - 1.0).norm() < 1e-6));

    for method in ["cg", "bicgstab", "gmres"] {
        let report = folder.json(
            &format!(
                "solve poisson2d:9 --method {method} --precond none --rtol 1e-12 --space serial"
            ),
            0,
        );
        assert_has(&report, json!({"method": method, "precond": "none", "space": "serial"}));
        assert!(report["relative_residual"].as_f64().unwrap() <= 1e-12);
    }
    for (given, method, precond) in
        [("IC0", "cg", "ic0"), ("ilu", "cg", "ilu:0"), ("ilut", "bicgstab", "ilut:1e-3")]
    {
        let report = folder.json(&format!("solve poisson2d:9 --precond {given}"), 0);
        assert_has(&report, json!({"method": method, "precond": precond}));
        assert!(report["iterations"].as_u64() < Some(15), "{report}");
    }
    let run = folder.run("solve poisson2d:9");
    assert!(run.out.contains("converged") && run.err.is_empty(), "{}", run.err);
}

#[test]
fn the_solution_does_not_depend_on_the_threads() {
    let folder = Folder::with(&[]);
    let solutions =
        ["--space serial", "--threads 1", "--threads 3", "--space threads:8"].map(|space| {
            folder.json(&format!("solve poisson2d:160 --out x.mtx {space}"), 0);
            folder.text("x.mtx")
        });
    assert!(solutions.iter().all(|x| *x == solutions[0]));
}

#[test]
fn the_default_method_suits_the_matrix() {
    let folder = Folder::with(&[
        ("indefinite.mtx", "coordinate real symmetric", "2 2 3; 1 1 1; 2 1 2; 2 2 1"),
        ("swap.mtx", REAL, "2 2 2; 1 2 1; 2 1 1"),
        ("hermitian.mtx", "coordinate complex hermitian", "2 2 3; 1 1 2 0; 2 1 0 1; 2 2 2 0"),
        ("b.mtx", "array real general", "2 1; 3; 0"),
        ("bi.mtx", "array complex general", "2 1; 0 3; 0 0"),
    ]);
    assert_has(
        &folder.json("solve stencil27:5 --precond jacobi", 0),
        json!({"method": "bicgstab", "precond": "jacobi"}),
    );
    let (one, i) = (Complex64::ONE, Complex64::I);
    for (arguments, method, precond, expected) in [
        ("indefinite.mtx --rhs b.mtx --precond jacobi", "gmres", "jacobi", [-one, 2.0 * one]),
        ("indefinite.mtx --rhs b.mtx", "gmres", "lu", [-one, 2.0 * one]),
        ("swap.mtx --rhs bi.mtx --method gmres", "gmres", "none", [0.0 * i, 3.0 * i]),
        ("hermitian.mtx --rhs b.mtx", "cg", "jacobi", [2.0 * one, -i]),
    ] {
        assert_has(
            &folder.json(&format!("solve {arguments} --out x.mtx"), 0),
            json!({"method": method, "precond": precond}),
        );
        assert!(
            folder
                .dense("x.mtx")
                .iter()
                .zip(expected)
                .all(|(x, expected)| (x - expected).norm() < 1e-12),
            "{arguments}"
        );
    }
    assert_has(
        &folder.json("solve indefinite.mtx --rhs b.mtx --method cg", 3),
        json!({"reason": "indefinite_matrix"}),
    );
}

#[test]
fn the_default_says_what_it_chose_and_why() {
    let folder = Folder::with(&[
        ("tall.mtx", REAL, "2 1 2; 1 1 1; 2 1 1"),
        ("flat.mtx", "coordinate real symmetric", "2 2 3; 1 1 1; 2 1 -1; 2 2 1"),
        ("b.mtx", "array real general", "2 1; 3; 1"),
        ("ones.mtx", "array real general", "2 1; 5; 5"),
    ]);
    let report = folder.json("solve poisson3d:24", 0);
    assert_has(&report, json!({"method": "cg", "precond": "amg", "evidence": []}));
    assert!(
        report["attempts"][0]["why"].as_str().unwrap().contains("Hermitian")
            && report["condition_estimate"].as_f64() < Some(10.0),
        "{report}"
    );

    assert_has(
        &folder.json("solve tall.mtx --rhs b.mtx --out x.mtx", 0),
        json!({"reason": "least_squares"}),
    );
    assert!((folder.dense("x.mtx")[0] - 2.0).norm() < 1e-12);

    let refused = folder.run("solve flat.mtx --rhs b.mtx");
    assert!(
        refused.status == 3 && refused.err.contains("probably singular or inconsistent"),
        "{}",
        refused.err
    );
    for null_space in ["constants", "ones.mtx"] {
        let report = folder
            .json(&format!("solve flat.mtx --rhs b.mtx --null-space {null_space} --out x.mtx"), 0);
        assert!(
            (report["removed"].as_f64().unwrap() - 8f64.sqrt()).abs() < 1e-12
                && (folder.dense("x.mtx")[0] - 0.5).norm() < 1e-8,
            "{report}"
        );
    }
}

#[cfg(unix)]
#[test]
fn compare_records_failures_as_rows_and_keeps_names_text() {
    let name = "=1+\"a\",<b>.mtx";
    let folder = Folder::with(&[(name, REAL, "2 2 2; 1 2 1; 2 1 2")]);
    let run = folder.run_with(
        &["compare", "poisson2d:12", name, "absent.mtx", "--csv", "t.csv", "--plot", "p.svg"],
        &[],
    );
    assert!(
        run.status == 1 && run.err.contains("1 of 3") && run.out.contains("cholesky"),
        "{}",
        run.err
    );
    let table = folder.text("t.csv");
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(|row| row.unwrap()).collect();
    let row = |matrix: &str, precond: &str| {
        rows.iter().find(|row| &row[0] == matrix && &row[2] == precond).unwrap()
    };
    assert!(table.starts_with("matrix,method,precond,converged,iterations,relative_residual,setup_seconds,solve_seconds,failure\n"));
    assert!(
        &row("poisson2d:12", "amg")[3] == "true"
            && row("absent.mtx", "")[8].contains("cannot read")
    );
    assert!(
        row(&format!("'{name}"), "jacobi")[8].contains("row 0")
            && &row(&format!("'{name}"), "lu")[3] == "true"
    );
    let plot = folder.text("p.svg");
    let plot = roxmltree::Document::parse(&plot).unwrap();
    assert_eq!(
        plot.descendants().filter(|node| node.has_tag_name("polyline")).count(),
        rows.iter().filter(|row| !row[4].is_empty()).count()
    );
    assert!(plot.descendants().any(|node| node.text() == Some(name)));

    let rows =
        &folder.json("compare poisson2d:12 --case cg --case gmres+ilu:1 --time-limit 0", 0)["rows"];
    assert_has(
        &rows[1],
        json!({"method": "gmres", "precond": "ilu:1", "converged": false, "failure": "time limit"}),
    );
}

#[test]
fn a_solve_that_fails_still_writes_everything() {
    let folder = Folder::with(&[("nan.mtx", REAL, "1 1 1; 1 1 nan")]);
    let report =
        folder.json("solve poisson2d:30 --precond jacobi --max-iter 5 --out x.mtx --plot p.svg", 3);
    assert_has(&report, json!({"converged": false, "reason": "iteration_limit", "iterations": 5}));
    assert!(folder.dense("x.mtx")[0].re > 0.0);
    let plot = folder.text("p.svg");
    let plot = roxmltree::Document::parse(&plot).unwrap();
    assert_eq!(
        plot.descendants().find_map(|node| node.attribute("points")).unwrap().split(' ').count(),
        6
    );

    assert_has(
        &folder.json("solve nan.mtx --plot p.svg", 3),
        json!({"reason": "not_finite", "relative_residual": null}),
    );
    assert!(!folder.text("p.svg").contains("=\"NaN"));
}

#[test]
fn multiply_applies_each_form() {
    let folder = Folder::with(&[
        ("a.mtx", "coordinate complex general", "2 2 1; 1 2 0 1"),
        ("b.mtx", "array real general", "2 2; 1; 2; 3; 4"),
        ("wide.mtx", REAL, "4 70 1; 1 70 1"),
    ]);
    for (op, imaginary) in
        [("n", [2, 4, 0, 0]), ("c", [-2, -4, 0, 0]), ("t", [0, 0, 1, 3]), ("h", [0, 0, -1, -3])]
    {
        assert_eq!(folder.run(&format!("multiply a.mtx b.mtx --op {op} --out c.mtx.gz")).status, 0);
        assert_eq!(folder.dense("c.mtx.gz"), imaginary.map(|im| Complex64::new(0.0, im.into())));
    }
    assert_eq!(folder.run("multiply poisson2d:2 wide.mtx --out c.mtx").status, 0);
    assert!(
        folder.dense("c.mtx").iter().skip(69).step_by(70).map(|c| c.re).eq([4.0, -1.0, -1.0, 0.0])
    );
}

#[test]
fn a_sparse_b_gives_a_sparse_product() {
    let folder = Folder::with(&[
        ("a.mtx", "coordinate complex general", "4 2 1; 1 2 0 1"),
        ("tall.mtx", REAL, "3 1 0"),
    ]);
    assert_eq!(folder.run("multiply a.mtx poisson2d:2 --op h --out c.mtx").status, 0);
    assert!(
        folder.text("c.mtx").contains("coordinate complex")
            && folder.text("c.mtx").contains("\n2 4 3\n")
    );
    assert_eq!(folder.dense("c.mtx")[4..], [-4.0, 1.0, 1.0, 0.0].map(|im| Complex64::new(0.0, im)));
    let refused = folder.run("multiply a.mtx tall.mtx --out c.mtx");
    assert!(
        refused.status != 0 && refused.err.contains("4×2") && refused.err.contains("3×1"),
        "{}",
        refused.err
    );
    assert!(folder.text("c.mtx").contains("\n2 4 3\n"));
}

#[test]
fn info_describes_the_matrix() {
    let folder = Folder::with(&[("a.mtx", REAL, "2 5 2; 1 1 3; 1 5 -4")]);
    let lengths = json!({"min": 0, "mean": 1.0, "max": 2, "empty": 1});
    let expected = json!({"rows": 2, "cols": 5, "nnz": 2, "frobenius": 5.0, "symmetry": "general", "bandwidth": 4, "row_lengths": lengths});
    assert_has(&folder.json("info a.mtx", 0), expected);
    assert_has(
        &folder.json("info poisson3d:4", 0),
        json!({"nnz": 352, "symmetry": "symmetric", "bandwidth": 16}),
    );
}

#[cfg(unix)]
#[test]
fn names_and_comments_stay_text_in_pictures() {
    let (name, comment) = ("<g onload=\"x()\">&'\u{1}.mtx", "</desc><script>x()</script>]]>&amp");
    let folder = Folder::with(&[(name, REAL, &format!("%{comment}; 1 1 1; 1 1 2"))]);
    for (command, flag) in [("info", "--spy"), ("solve", "--plot")] {
        assert_eq!(folder.run_with(&[command, name, flag, "p.svg"], &[]).status, 0);
        let picture = folder.text("p.svg");
        let picture = roxmltree::Document::parse(&picture).unwrap();
        let text_of = |tag: &str| {
            picture.descendants().find(|node| node.has_tag_name(tag)).and_then(|node| node.text())
        };
        assert_eq!(text_of("title"), Some(&*name.replace('\u{1}', "\u{fffd}")));
        assert_eq!(
            (text_of("desc"), text_of("script")),
            ((command == "info").then_some(comment), None)
        );
    }
}

#[cfg(unix)]
#[test]
fn output_to_a_redirected_stream_adds_to_it() {
    let folder = Folder::with(&[]);
    let script = r#"echo kept > log; { "$0" solve poisson2d:1 --out /dev/stdout --json; "$0" solve poisson2d:1 --out /dev/fd/3 3>> log > /dev/null; } >> log"#;
    let status = Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_krylith")])
        .current_dir(&folder.0)
        .status();
    let (log, x) = (folder.text("log"), "%%MatrixMarket matrix array real general\n1 1\n1.0\n");
    assert!(
        status.unwrap().success()
            && log.starts_with(&format!("kept\n{x}{{"))
            && log.ends_with(&format!("}}\n{x}")),
        "{log}"
    );
}

#[test]
fn convert_keeps_the_banner_and_the_comments() {
    let folder = Folder::with(&[
        ("a.mtx", "coordinate integer symmetric", "% kept; 2 2 2; 1 1 7; 2 1 -3"),
        ("d.mtx", "array complex hermitian", "2 2; 1.0 0.0; 0.1 -2.5; 3.0 0.0"),
        ("twice.mtx", "coordinate pattern general", "1 1 2; 1 1; 1 1"),
    ]);
    for name in ["a.mtx", "d.mtx"] {
        assert_eq!(
            folder.run(&format!("convert {name} b.mtx.gz")).status
                + folder.run("convert b.mtx.gz c.mtx").status,
            0
        );
        assert_eq!(folder.text("c.mtx"), folder.text(name));
    }
    assert!(folder.run("convert twice.mtx twice.mtx").err.contains("real"));
    assert_eq!(folder.dense("twice.mtx"), [2.0.into()]);
}

#[test]
fn bad_input_exits_with_1_and_spares_existing_files() {
    let folder = Folder::with(&[
        ("bad.mtx", REAL, "2 2 1; 1 9 1"),
        ("wide.mtx", REAL, "1 2 1; 1 1 1"),
        ("hollow.mtx", REAL, "2 2 1; 1 1 1"),
        ("huge.mtx", REAL, "1 1000000000000 0"),
        ("out.mtx", REAL, "0 0 0"),
    ]);
    let before = folder.text("out.mtx");
    for (line, words) in [
        ("convert bad.mtx out.mtx", "bad.mtx: line 3: column index 9"),
        ("solve absent.mtx --out out.mtx", "absent.mtx: cannot read"),
        ("info .", "cannot read"),
        ("solve wide.mtx --method cg --out out.mtx", "1×2"),
        ("solve poisson2d:2 --null-space hollow.mtx", "hollow.mtx: these vectors have 2 rows"),
        ("solve poisson2d:2 --rhs out.mtx --out out.mtx", "would replace"),
        ("solve poisson2d:2 --null-space constants", "does not take vector 0 to zero"),
        ("solve poisson2d:2 --method lsmr --precond amg", "lsmr takes"),
        ("solve wide.mtx --precond jacobi", "least norm"),
        ("solve hollow.mtx --precond amg32 --near-null-space hollow.mtx", "only amg"),
        ("compare out.mtx --csv out.mtx", "would replace"),
        ("compare absent.mtx --csv out.mtx", "absent.mtx: cannot read"),
        (
            "solve poisson2d:2 --rhs wide.mtx --out out.mtx",
            "wide.mtx: the right-hand side has 2 rows",
        ),
        ("solve poisson2d:2 --rhs hollow.mtx", "expected a vector"),
        ("solve hollow.mtx --precond jacobi", "row 1"),
        ("multiply poisson2d:2 hollow.mtx --out out.mtx", "needs 4 rows"),
        ("info huge.mtx", "--size-limit"),
        ("info out.mtx --spy out.mtx", ".svg"),
        ("solve out.mtx --out ./out.mtx", "would replace"),
        ("multiply out.mtx hollow.mtx --out out.mtx", "would replace"),
        ("multiply hollow.mtx out.mtx --out out.mtx", "would replace"),
        ("solve poisson2d:2 --out same --plot same", "would replace"),
        ("info missing:1.mtx", "cannot read"),
        ("info poisson5d:3", "poisson3d"),
        ("info poisson3d:100000", "out of memory"),
        ("convert hollow.mtx out.txt", ".mtx"),
        ("solve poisson2d:2 --out x.npz", ".npy"),
        ("solve poisson2d:2 --plot nowhere/p.svg", "no folder nowhere"),
    ] {
        let run = folder.run(line);
        assert!(
            run.status == 1 && run.out.is_empty() && run.err.contains(words),
            "{line}: {} {}",
            run.status,
            run.err
        );
    }
    assert_eq!(folder.text("out.mtx"), before);
    assert_has(
        &folder.json("info huge.mtx --size-limit 1000000000000", 0),
        json!({"cols": 1_000_000_000_000u64}),
    );
    assert!(
        folder
            .run_with(&["info", "poisson2d:2"], &[("KRYLITH_ISA", "mmx")])
            .err
            .contains("KRYLITH_ISA")
    );
    assert_eq!(
        folder.run_with(&["solve", "poisson2d:9"], &[("KRYLITH_ISA", "portable")]).status,
        0
    );
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::with(&[]);
    let options = [
        "--method lu",
        "--precond ilu:many",
        "--rtol -1",
        "--rtol nan",
        "--max-iter x",
        "--threads 0",
        "--space moon",
        "--restart 0",
    ];
    let others = [
        "",
        "solve",
        "factor a",
        "multiply a b",
        "multiply a b --op x --out c",
        "convert a",
        "compare",
        "compare a --case cg+",
        "compare a --time-limit -1",
    ]
    .map(String::from);
    for line in
        options.map(|option| format!("solve poisson2d:2 {option}")).into_iter().chain(others)
    {
        assert_eq!(folder.run(&line).status, 2, "{line}");
    }
}

/// No library can be found, whatever the machine has.
const BARE: (&str, &str) = ("KRYLITH_LIBRARY_PATH", "/nowhere");

#[test]
fn the_environment_sets_the_space_and_the_policy_unless_a_flag_does() {
    let folder = Folder::with(&[]);
    let solve = |flags: &[&str], setting| {
        folder.run_with(&[&["solve", "poisson2d:2", "--json"], flags].concat(), &[BARE, setting])
    };
    let space = |run: Run| {
        serde_json::from_str::<Value>(&run.out)
            .map(|json| (json["space"].clone(), json["vendors"].clone()))
            .unwrap()
    };
    assert_eq!(space(solve(&[], ("KRYLITH_SPACE", "serial"))), (json!("serial"), json!([])));
    assert_eq!(space(solve(&["--space", "auto"], ("KRYLITH_SPACE", "nonsense"))).0, "threads");
    assert_eq!(space(solve(&["--vendor", "off"], ("KRYLITH_VENDOR", "require"))).0, "threads");
    for (setting, words) in [
        (("KRYLITH_SPACE", "gpu"), "KRYLITH_SPACE: \"gpu\" is not a space"),
        (("KRYLITH_VENDOR", "yes"), "KRYLITH_VENDOR: \"yes\" is not a policy"),
        (("KRYLITH_VENDOR", "require"), "threads has none"),
        (("KRYLITH_SPACE", "mkl"), "libmkl_rt.so.3 or libmkl_rt.so.2 in /nowhere"),
    ] {
        let run = solve(&[], setting);
        assert!(run.status == 1 && run.err.contains(words), "{}", run.err);
    }
    let fallen_back = solve(&["--vendor", "prefer"], ("KRYLITH_SPACE", "mkl"));
    assert!(
        fallen_back.err.contains("native kernels in place of onemkl")
            && space(fallen_back) == (json!("mkl"), json!([]))
    );
    assert!(
        solve(&["--vendor", "cusparse=require"], BARE).err.contains("no effect on --space threads")
    );
}

#[test]
fn doctor_reports_when_everything_is_broken() {
    let (folder, broken) = (
        Folder::with(&[]),
        [BARE, ("KRYLITH_SPACE", "?"), ("KRYLITH_VENDOR", "?"), ("KRYLITH_ISA", "?")],
    );
    let [text, json] = [&["doctor"][..], &["doctor", "--json"]]
        .map(|arguments| folder.run_with(arguments, &broken));
    let report: Value = serde_json::from_str(&json.out).unwrap();
    assert_eq!((text.status, json.status, report["problems"].as_array().unwrap().len()), (0, 0, 2));
    assert!(
        report["spaces"]
            .as_array()
            .unwrap()
            .iter()
            .all(|space| space["works"] == false && space["problem"].is_string())
    );
    let libraries = report["libraries"].as_array().unwrap();
    assert!(
        libraries.len() == 16
            && libraries
                .iter()
                .all(|library| library["problem"].as_str().unwrap().contains("/nowhere"))
    );
    assert!(
        ["KRYLITH_ISA", "cuSPARSE (optional for cuda): missing", "NVRTC (required by cuda)"]
            .iter()
            .all(|words| text.out.contains(words)),
        "{}",
        text.out
    );
}

#[test]
fn bench_times_what_is_there_and_names_what_is_not() {
    let folder =
        Folder::with(&[("wide.mtx", "coordinate complex general", "2 3 2; 1 1 1 2; 2 3 4 0")]);
    let run = folder.run_with(&["bench", "wide.mtx", "--json"], &[BARE]);
    let report: Value = serde_json::from_str(&run.out).unwrap();
    let timings = report["timings"].as_array().unwrap();
    assert_eq!(
        (timings.len(), &timings[0]["space"], &timings[11]["space"]),
        (12, &json!("serial"), &json!("threads"))
    );
    let moved = timings[0]["seconds"].as_f64().unwrap()
        * timings[0]["gigabytes_per_second"].as_f64().unwrap()
        * 1e9;
    assert_eq!(moved.round(), (5 * 4 + 7 * 16) as f64);
    assert!(
        ["onemkl", "cuda:0", "hip:0", "sycl:0"]
            .iter()
            .all(|name| report["skipped"].to_string().contains(name)),
        "{report}"
    );
    assert_eq!(folder.run_with(&["bench", "wide.mtx", "--space", "cuda"], &[BARE]).status, 1);
}

#[test]
fn profiles_and_traces_go_beside_the_result() {
    let folder = Folder::with(&[]);
    let run = folder.run("solve poisson2d:40 --precond jacobi --json --profile");
    let iterations = serde_json::from_str::<Value>(&run.out).unwrap()["iterations"].as_u64();
    // One more gives the true residual.
    let products = (iterations.unwrap() + 1).to_string();
    assert!(
        run.err.lines().any(|line| line
            .split_whitespace()
            .take(4)
            .eq(["planned", "spmv", "native", &products])),
        "{}",
        run.err
    );
    let traced = folder.run("info poisson2d:2 --trace").err;
    assert!(traced.contains(r#"space="threads" operation="norm2" provider="native""#), "{traced}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_cap_on_memory_is_an_error_and_no_crash() {
    let script = r#"ulimit -v 1500000 && exec "$0" solve poisson3d:300 --space threads:2"#;
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", script, env!("CARGO_BIN_EXE_krylith")]).output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code().is_some_and(|code| code > 0) && text.contains("out of memory"),
        "{text}"
    );
}

#[test]
fn solve_reports_its_errors_and_accepts_the_rounding_floor() {
    let folder = Folder::with(&[
        ("units.mtx", REAL, "2 2 3; 1 1 1; 2 1 -3e15; 2 2 7e15"),
        ("b.mtx", "array real general", "2 1; 1; 0.3"),
    ]);
    let report = folder.json("solve units.mtx --rhs b.mtx --precond lu --out x.mtx", 0);
    assert_has(&report, json!({"converged": true, "reason": "rounding_floor"}));
    assert!(
        ["backward_error", "error_estimate"]
            .iter()
            .all(|key| report[key].as_f64().unwrap() < 1e-14)
    );
    assert!((folder.dense("x.mtx")[1] - 3.0 / 7.0).norm() < 1e-15);
    let strict = folder.json("solve units.mtx --rhs b.mtx --precond lu --rtol 1e-8", 3);
    assert_has(&strict, json!({"reason": "stagnation", "method": "gmres", "precond": "lu"}));
}

#[test]
fn a_matrix_whose_rows_sum_to_zero_gets_another_right_hand_side() {
    let folder = Folder::with(&[]);
    let run = folder.run("solve neumann3d:6 --out x.mtx");
    assert!(run.status == 0 && run.err.contains("random vector"), "{}", run.err);
    // The solution is that vector, but for a constant.
    let (x, drawn) =
        (folder.dense("x.mtx"), |i| krylith::random::Stream::new(1).scalar::<f64>(i as u64));
    assert!((0..216).all(|i| (x[i].re - x[0].re - drawn(i) + drawn(0)).abs() < 1e-5));
}

/// faer's products reserve address space on each thread, and abort if there is none.
#[test]
#[cfg(target_os = "linux")]
fn a_cap_on_memory_gives_an_answer_or_an_error() {
    let run = |megabytes: usize, threads: &str, arguments: &str| {
        let script = format!("ulimit -v {}; exec \"$0\" {arguments}", megabytes << 10);
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_krylith")])
            .env("RAYON_NUM_THREADS", threads);
        shell.output().unwrap()
    };
    let least = (1..).map(|k| 16 * k).find(|&cap| run(cap, "1", "--version").status.success());
    for (threads, step) in [("2", 12), ("64", 60)] {
        let mut statuses = Vec::new();
        for cap in (0..12).map(|k| least.unwrap() + step * k).chain([5000]) {
            let output = run(cap, threads, "solve stencil27:8 --precond lu");
            let said = String::from_utf8_lossy(&output.stderr);
            let is_refusal = output.status.code() == Some(1) && said.contains("out of memory");
            assert!(output.status.success() || is_refusal, "{cap} MB, {}: {said}", output.status);
            statuses.push(output.status.success());
        }
        assert!(!statuses[0] && statuses[12], "{statuses:?}");
    }
}
