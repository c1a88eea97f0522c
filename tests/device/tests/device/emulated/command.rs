//! The programs that open a GPU.

use std::process::{Command, Output};

use serde_json::{Value, json};

use super::text_of;

fn krylith(arguments: &[&str]) -> Output {
    with_settings("", arguments)
}

fn with_settings(settings: &str, arguments: &[&str]) -> Output {
    let program = std::env::var_os("KRYLITH_TEST_COMMAND").expect("this test needs the command");
    let settings = format!("{},{settings}", std::env::var("KRYLITH_EMULATOR").unwrap());
    Command::new(program).args(arguments).env("KRYLITH_EMULATOR", settings).output().unwrap()
}

fn json_of(output: &Output) -> Value {
    assert!(output.status.success(), "{}", text_of(output));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_solve_on_the_second_device_matches_the_hosts() {
    let second = format!("{}:1", crate::backend());
    let [ours, hosts] =
        [&second, "serial"].map(|space| krylith(&["solve", "poisson3d:12", "--space", space]));
    let field = |output: &Output, name: &str| {
        text_of(output).lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
    };
    assert!(ours.status.success() && field(&ours, "space") == Some(second), "{}", text_of(&ours));
    assert_eq!(field(&ours, "iterations").unwrap(), field(&hosts, "iterations").unwrap());
}

#[test]
fn a_wrong_device_number_is_a_failure_with_a_reason() {
    let output = krylith(&["solve", "poisson2d:3", "--space", &format!("{}:2", crate::backend())]);
    assert!(
        output.status.code() == Some(1) && text_of(&output).contains("count from 0"),
        "{}",
        text_of(&output)
    );
}

#[test]
fn the_probe_does_not_take_the_emulator_for_hardware() {
    let tool = std::env::var_os("KRYLITH_TEST_TOOL").expect("this test needs the `probe` tool");
    let output = Command::new(tool).args([&crate::backend(), "probe"]).output().unwrap();
    assert!(
        output.status.code() == Some(3) && text_of(&output).contains("is the emulator"),
        "{}",
        text_of(&output)
    );
}

fn sparse_library() -> &'static str {
    if crate::backend() == "cuda" { "cusparse" } else { "rocsparse" }
}

#[test]
fn a_solve_says_which_libraries_ran_and_warns_of_one_that_is_broken() {
    let (space, sparse) = (crate::backend(), sparse_library());
    let solve = |settings: &str, policy: &str, more: &str| {
        with_settings(
            settings,
            &["solve", "poisson2d:4", "--space", &space, "--vendor", policy, "--json", more],
        )
    };
    let profiled = solve("", &format!("off,{sparse}=require"), "--profile");
    assert_eq!(json_of(&profiled)["vendors"], json!([sparse]));
    assert!(
        text_of(&profiled).lines().any(|line| line.split_whitespace().take(2).eq(["spmv", sparse])),
        "{}",
        text_of(&profiled)
    );

    let broken = solve(&format!("broken={sparse}"), "prefer", "--precond=none");
    assert!(!json_of(&broken)["vendors"].to_string().contains(sparse));
    assert!(
        ["WARN", sparse, "self-check"].iter().all(|word| text_of(&broken).contains(word)),
        "{}",
        text_of(&broken)
    );
}

#[test]
fn auto_takes_a_gpu_that_works_and_passes_over_one_that_does_not() {
    let space = |settings| {
        json_of(&with_settings(settings, &["solve", "poisson2d:2", "--space", "auto", "--json"]))["space"].clone()
    };
    assert_eq!(
        [space(""), space("devices=0")],
        [json!(format!("{}:0", crate::backend())), json!("threads")]
    );
    let output = with_settings(
        "architecture=gfx1999",
        &["solve", "poisson2d:2", "--space", "auto", "--json"],
    );
    assert!(
        json_of(&output)["space"] == "threads" && text_of(&output).contains("passes over hip:1"),
        "{}",
        text_of(&output)
    );
}

#[test]
fn doctor_lists_each_device_with_its_providers_and_what_is_wrong() {
    let (second, sparse) = (format!("{}:1", crate::backend()), sparse_library());
    let entry = |settings: &str| {
        let report = json_of(&with_settings(settings, &["doctor", "--json", "--vendor", "auto"]));
        let libraries = report["libraries"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|library| library["space"] == *crate::backend());
        assert!(
            libraries.clone().count() >= 5
                && libraries
                    .clone()
                    .all(|library| library["found"] == true && library["path"].is_string()),
            "{report}"
        );
        report["spaces"]
            .as_array()
            .unwrap()
            .iter()
            .find(|space| space["name"] == *second)
            .unwrap()
            .clone()
    };
    let (sound, broken) = (entry(""), entry(&format!("broken={sparse}")));
    assert!(
        sound["works"] == true
            && sound["providers"]["spadd"] == sparse
            && sound["warnings"] == json!([]),
        "{sound}"
    );
    assert!(
        broken["providers"]["spadd"] == "native"
            && broken["warnings"].to_string().contains("self-check"),
        "{broken}"
    );
}

#[test]
fn bench_times_the_native_kernels_and_each_library() {
    let report =
        json_of(&krylith(&["bench", "poisson2d:3", "--space", &crate::backend(), "--json"]));
    let of = |provider: &str| {
        report["timings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|timing| timing["provider"] == provider)
            .count()
    };
    assert_eq!(
        [of("native"), of(sparse_library()), of(&sparse_library().replace("sparse", "blas"))],
        [6, 4, 2],
        "{report}"
    );
}
