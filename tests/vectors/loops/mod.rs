//! Random loops, vectorised at several feature levels and run against their unoptimised code.
//!
//! `VECTOR_SEEDS=A..B` runs other seeds.

mod generate;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::succeed;

#[test]
fn random_loops_agree_with_scalar_code() {
    let seeds = std::env::var("VECTOR_SEEDS").unwrap_or("0..120".into());
    let (first, end) = seeds.split_once("..").expect("a range of seeds");
    let seeds = first.parse().expect("a number")..end.parse().expect("a number");
    // The files stay, so that a failure can be looked into.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vectors/loops");
    fs::create_dir_all(&folder).expect("a folder for the programs");
    let text = generate::module(seeds.clone());
    for stem in ["plain", "optimised"] {
        let text = text.replace("TABLE", &format!("{stem}_cases"));
        fs::write(folder.join(stem).with_extension("ll"), text).expect("a writable folder");
    }
    fs::write(folder.join("driver.c"), include_str!("driver.c")).expect("a writable folder");
    let run = |program: &str, words: &str| {
        succeed(Command::new(program).current_dir(&folder).args(words.split(' ')))
    };
    let quillon = env!("CARGO_BIN_EXE_quillon");
    run("cc", "-O1 -c driver.c");
    run(quillon, "compile -O0 plain.ll -o plain.o");
    let has_avx512 = is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw");
    let levels = [
        ("-O2", "+sse2", true),
        ("-O3", "+sse4.2", is_x86_feature_detected!("sse4.2")),
        ("-O2", "+avx2", is_x86_feature_detected!("avx2")),
        ("-O2", "+avx512vl,+avx512bw,+avx512dq", has_avx512),
        // With this, 512 bits are preferred.
        ("-O2", "+avx512vl,+avx512bw,+avx512dq,+sse4a", has_avx512),
    ];
    for (level, features, is_here) in levels {
        let log = fs::File::create(folder.join("remarks.txt")).expect("a writable folder");
        let words = format!("compile {level} -mattr={features} --remarks optimised.ll -o vector.o");
        succeed(Command::new(quillon).current_dir(&folder).args(words.split(' ')).stderr(log));
        let remarks = fs::read_to_string(folder.join("remarks.txt")).expect("the log was written");
        let share = |text| 100 * remarks.matches(text).count() / seeds.clone().count();
        assert!(share("loop vectorised") >= 25 && share("stores vectorised") >= 2, "{remarks}");

        run("cc", "driver.o plain.o vector.o -o loops");
        if is_here {
            succeed(&mut Command::new(folder.join("loops")));
        } else {
            eprintln!("not run at {features}, which this machine lacks");
        }
    }
}
