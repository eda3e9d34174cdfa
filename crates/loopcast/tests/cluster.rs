//! Shared objects, in one process and in a job that this file starts of itself.

use std::process::Command;

use loopcast::cluster::Cluster;
use loopcast::{Buffer, ErrorKind, Math, Options, Runtime, Source};

const LENGTH: usize = 100_000;
const SOURCE: &str = "void fill(int n, int value, int x[n]) { for (int i = 0; i < n; i++) x[i] = value; }
    long sum(int n, const int x[n]) { long s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }";

#[test]
fn versions_come_in_order_and_mistakes_are_named() {
    let (cluster, mut ours, mut theirs) =
        (Cluster::join().unwrap(), Buffer::<u8>::zeros(4).unwrap(), Buffer::<u8>::zeros(4).unwrap());
    let mut shared = cluster.share("bytes", &ours, 1..4).unwrap();
    let mut mapped = cluster.map("bytes", &theirs, Some(1)).unwrap();
    for (at, version) in [(1, 2), (3, 3)] {
        ours.write().unwrap().fill(version as u8);
        shared.mark_dirty(at..at + 1).unwrap();
        assert_eq!(shared.commit(&ours).unwrap(), version);
    }
    assert_eq!(theirs.read().unwrap(), [0; 4]);
    assert_eq!((mapped.sync(&theirs, Some(2)).unwrap(), theirs.read().unwrap()), (2, &[0, 2, 0, 0][..]));
    assert_eq!((mapped.sync(&theirs, None).unwrap(), theirs.read().unwrap()), (3, &[0, 2, 0, 3][..]));
    assert_eq!(mapped.sync(&theirs, Some(1)).unwrap(), 3);

    let late = Buffer::<u8>::zeros(4).unwrap();
    assert_eq!((cluster.map("bytes", &late, None).unwrap().version(), late.to_vec().unwrap()), (3, vec![0, 2, 0, 3]));
    assert!(cluster.map("bytes", &late, Some(2)).unwrap_err().to_string().contains("is past version 2"));
    assert!(
        cluster
            .map("bytes", &Buffer::<u16>::zeros(4).unwrap(), None)
            .unwrap_err()
            .to_string()
            .contains("of 1 bytes each")
    );
    assert_eq!(cluster.map("bytes", &Buffer::<u8>::zeros(3).unwrap(), None).unwrap_err().kind(), ErrorKind::Usage);
    assert!(shared.commit(&theirs).unwrap_err().to_string().contains("another buffer"));
    drop(shared);
    assert_eq!(mapped.sync(&theirs, Some(4)).unwrap_err().kind(), ErrorKind::Cluster);
    assert_eq!(cluster.share("bytes", &ours, 0..1).unwrap().version(), 1);
}

#[test]
fn a_commit_reaches_the_devices_of_two_other_ranks_with_only_its_dirty_bytes() {
    let mut mpirun = Command::new("mpirun");
    mpirun.args("--allow-run-as-root --oversubscribe --bind-to none --timeout 600 --mca pml ob1".split(' '));
    mpirun
        .args("--mca btl self,vader --mca oob_tcp_if_include lo -n 3".split(' '))
        .arg(std::env::current_exe().unwrap());
    let output = mpirun.args(["--ignored", "--exact", "on_three_ranks"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && said.matches("1 passed").count() == 3,
        "{said}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// The bytes of a kind of transfer so far.
fn moved(runtime: &Runtime, category: &str) -> u64 {
    let mut trace = Vec::new();
    runtime.write_trace(&mut trace).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
    trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["cat"] == category)
        .map(|it| it["args"]["bytes"].as_u64().unwrap())
        .sum()
}

#[test]
#[ignore = "another test runs it"]
fn on_three_ranks() {
    let (cluster, mut options) = (Cluster::join().unwrap(), Options::default());
    (options.trace, options.strict, options.share_memory) = (true, true, false);
    let (runtime, source) = (Runtime::with_options(options), Source::from_text(SOURCE).unwrap());
    let (device, values) = (runtime.device("opencl").unwrap(), Buffer::from_slice(&[0; LENGTH]).unwrap());
    // SAFETY: both are loops over their arrays.
    let [fill, sum] = ["fill", "sum"].map(|name| unsafe { source.compile(name, Math::Exact) }.unwrap());
    let total = || sum.call(&device, &[LENGTH.into(), (&values).into()]).unwrap().result.unwrap().to_f64();
    assert_eq!((cluster.size(), total()), (3, 0.0));
    if cluster.rank() == 1 {
        let mut shared = cluster.share("values", &values, 0..LENGTH).unwrap();
        cluster.barrier().unwrap();
        let before = cluster.sent_bytes();
        fill.enqueue(&device, &[LENGTH.into(), 7.into(), (&values).into()], &[]).unwrap();
        [100..110, 50_000..50_005].into_iter().for_each(|elements| shared.mark_dirty(elements).unwrap());
        assert_eq!(shared.commit(&values).unwrap(), 2);
        assert_eq!(cluster.sent_bytes() - before, 2 * 15 * 4);
        assert!(moved(&runtime, "download") < 100);
    } else {
        let mut mapped = cluster.map("values", &values, None).unwrap();
        assert_eq!(total(), 0.0);
        cluster.barrier().unwrap();
        let before = moved(&runtime, "upload");
        assert_eq!((mapped.sync(&values, Some(2)).unwrap(), total()), (2, 105.0));
        assert_eq!(moved(&runtime, "upload") - before, 15 * 4);
    }
    cluster.leave().unwrap();
}
