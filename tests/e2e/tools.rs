//! `scripts/tools.sh`, which fetches the tools of the demo and the tests.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::world::*;

#[test]
fn without_conda_the_tools_are_downloaded_and_checked() {
    let folder = scratch();
    let sh = |script: &str| {
        run(
            command("sh")
                .current_dir(folder.path())
                .args(["-c", script]),
            "",
        )
        .expect(0)
        .out
    };
    sh(
        "mkdir -p bin controller-tools/envtest && for tool in etcd kube-apiserver kubectl; do install /bin/true controller-tools/envtest/$tool; done",
    );
    let sum = sh(
        "tar -czf envtest.tar.gz controller-tools && sha512sum envtest.tar.gz | cut -d ' ' -f 1",
    );
    sh(
        "for tool in bash cat curl dirname find gzip mkdir mktemp mv openssl rm sed tar tr uname; do ln -s $(command -v $tool) bin; done",
    );
    let mut server = command("python3");
    let mut server = server
        .current_dir(folder.path())
        .args(["-u", "-m", "http.server", "-b", "127.0.0.1", "0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let banner = BufReader::new(server.stdout.as_mut().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let fetch = |sum: &str| {
        let mut tools = command(root().join("scripts/tools.sh"));
        tools
            .env("PATH", folder.path().join("bin"))
            .env("DEOP_TOOLS_DIR", folder.path().join("cache"))
            .env("DEOP_ENVTEST_SHA512", sum);
        run(
            tools.env(
                "DEOP_ENVTEST_URL",
                format!("{}envtest.tar.gz", banner.split(['(', ')']).nth(1).unwrap()),
            ),
            "",
        )
    };
    let (refused, left, fetched) = (fetch(""), sh("ls cache"), fetch(sum.trim()));
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_has(&refused.expect(1).err, &["checksum"]);
    assert_eq!(
        (
            left.as_str(),
            sh(&format!("ls {}", fetched.expect(0).out)).as_str()
        ),
        ("", "etcd\nkube-apiserver\nkubectl\n")
    );
    assert_eq!(
        fetch(sum.trim()).expect(0).err,
        "",
        "the second run needs no server"
    );
}
