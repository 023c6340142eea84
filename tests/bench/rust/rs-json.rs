//! Builds, prints and parses JSON, both as trees and as typed data.

mod workload;

use std::collections::BTreeMap;

use serde_json::{Deserializer, Value, json};
use workload::Workload;

type Ledger = BTreeMap<u32, Vec<(i128, Option<f32>, String)>>;

fn random_value(work: &mut Workload, depth: u32) -> Value {
    let length = work.below(7);
    match work.below(if depth == 0 { 5 } else { 8 }) {
        0 => json!([null, length > 3]),
        1 => json!(work.below(1 << 40) as i64 - (1 << 39)),
        2 => json!(work.below(1 << 30) as f64 / 997.0 * 10f64.powi(length as i32 - 3)),
        3 => json!(work.prose(length)),
        4 => json!({ "id": work.below(1000), "note": "tab\t quote\" \u{1} \u{1f600}" }),
        5 => (0..length).map(|_| random_value(work, depth - 1)).collect(),
        _ => (0..length).map(|_| (work.prose(1), random_value(work, depth - 1))).collect(),
    }
}

fn main() {
    Workload::run(|work| {
        let items: Vec<_> = (0..3000).map(|_| random_value(work, 4)).collect();
        let text = serde_json::to_string(&items).unwrap();
        work.mix_text(&text);
        assert!(serde_json::from_str::<Vec<Value>>(&text).unwrap() == items);
        let pretty = serde_json::to_vec_pretty(&items).unwrap();
        assert!(serde_json::from_reader::<_, Vec<Value>>(&pretty[..]).unwrap() == items);
        work.end_phase("trees");

        let mut ledger = Ledger::new();
        for row in 0..20_000 {
            let amount = (work.below(usize::MAX) as i128 - (1 << 63)) * work.below(1 << 60) as i128 / 7;
            let entry = (amount, (row % 3 > 0).then(|| row as f32 / 7.0), work.prose(2));
            ledger.entry(work.below(2000) as u32).or_default().push(entry);
        }
        let typed = serde_json::to_string(&ledger).unwrap();
        work.mix_text(&typed);
        assert!(serde_json::from_str::<Ledger>(&typed).unwrap() == ledger);
        work.end_phase("typed");

        let mut lines: Vec<_> = items.iter().map(|item| format!("{item}\n")).collect();
        lines.sort();
        for item in Deserializer::from_str(&lines.concat()).into_iter::<Value>() {
            work.mix(item.unwrap().pointer("/0/id").and_then(Value::as_u64).unwrap_or(0) as usize);
        }
        work.end_phase("stream");

        for length in 0..500 {
            work.mix_text(&serde_json::from_slice::<Value>(&pretty[..length]).unwrap_err().to_string());
            work.mix_unwind(|_| items[length].clone()["key"] = json!(1));
        }
        work.end_phase("errors");
    });
}
