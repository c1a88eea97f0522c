//! Choosing, checking and timing a space.

use serde_json::{Value, json};

use crate::{Folder, Run};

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
        libraries.len() == 17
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
