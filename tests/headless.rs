//! The Emacs that the relay launches, and the cache of the Lisp that it runs.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use common::*;

fn is_running(home: &Home, pid: &str) -> bool {
    let mut probe = home.command("/bin/sh");
    run(probe.args(["-c", r#"kill -0 "$0""#, pid])).status == Some(0)
}

fn copies(home: &Home) -> Vec<PathBuf> {
    let cache = home.join(".cache/neomacs-mcp");
    names_in(&cache)
        .iter()
        .map(|name| cache.join(name))
        .collect()
}

/// An Emacs that notes each request to compile, and then stalls instead.
fn emacs_that_never_compiles(home: &Home, name: &str) -> PathBuf {
    let stall = r#"case $* in *batch-byte-compile*) : >"$TMPDIR/litter"; echo $$ >>compilers; exec /bin/sleep 600; esac"#;
    home.script(name, &format!("{stall}\nexec {:?} \"$@\"", emacs()))
}

fn headless(home: &Home, emacs: &Path) -> Process {
    Process::spawn(home.relay_with_emacs(&["--headless"]).env("EMACS", emacs))
}

#[test]
fn stdout_carries_only_replies_and_nothing_is_left_afterwards() {
    let home = Home::new();
    let mut client = headless(&home, &emacs());
    let pid = field(&client.identity(), "pid");
    assert_eq!(run(&mut home.relay(&["list"])).stdout, "");
    // The second form flushes the first, which a signal could lose.
    client.start_eval(r#"(princ "noise" t) (send-string-to-terminal "\n") (length "é日😀")"#);
    let ended = client.finish();
    ended.assert(0, "noise");
    assert_eq!(ended.stdout.lines().count(), 1);
    assert_eq!(field(&ended.stdout, "text"), "3");
    assert!(!is_running(&home, &pid));
    assert_eq!(names_in(&home.join("tmp")), [""; 0]);
}

#[test]
fn killing_the_relay_ends_even_an_emacs_that_will_not_leave() {
    let home = Home::new();
    let mut client = headless(&home, &emacs_that_never_compiles(&home, "emacs"));
    let pid = field(&client.identity(), "pid");
    client.start_eval("(add-hook 'kill-emacs-hook (lambda () (while t (sleep-for 1))))");
    client.receive();
    let compiler = wait_for("the compiler", || {
        fs::read_to_string(home.join("compilers"))
            .ok()
            .filter(|it| it.ends_with('\n'))
    });
    drop(client);
    wait_until("Emacs to end", || !is_running(&home, &pid));
    wait_until("the compiler to end", || {
        !is_running(&home, compiler.trim())
    });
    wait_until("its socket to go", || {
        names_in(&home.join("tmp")).is_empty()
    });
}

#[test]
fn an_emacs_that_fails_to_start_is_reported_with_what_it_said() {
    let home = Home::new();
    let ended = headless(&home, &home.script("emacs", "echo no library; exit 3")).ended();
    ended.assert(1, "no library\nneomacs-mcp: ");
    assert_has(&ended.stderr, "did not start to serve");
    assert_eq!(ended.stdout, "");
}

#[test]
fn emacs_is_looked_up_on_path_before_neomacs_and_never_in_the_project() {
    let home = Home::new();
    let launched = |path: &str| {
        let mut relay = home.relay(&["--headless"]);
        run(relay.env("PATH", path).env("EMACS", "30.2 (term:0.96)")).stderr
    };
    let path = format!(".:{}", home.join("tmp").display());
    home.script("emacs", "echo the project");
    home.script("tmp/neomacs", "echo the other");
    assert!(launched(&path).starts_with("the other"));
    home.script("tmp/emacs", "echo the usual");
    assert!(launched(&path).starts_with("the usual"));
}

#[test]
fn relays_that_start_together_share_one_copy_and_wait_for_no_compiler() {
    let home = Home::new();
    let emacs = emacs_that_never_compiles(&home, "emacs");
    let mut clients = [(); 3].map(|()| headless(&home, &emacs));
    for client in &mut clients {
        assert_has(&client.ask("tools/list", "{}"), "neomacs_eval");
    }
    assert_eq!(copies(&home).len(), 1);
    let compilers = wait_for("the compiler", || {
        fs::read_to_string(home.join("compilers"))
            .ok()
            .filter(|it| it.ends_with('\n'))
    });
    assert_eq!(compilers.lines().count(), 1);
}

#[test]
fn a_later_launch_runs_the_byte_code_and_compiles_only_the_rest() {
    let home = Home::new();
    // This Emacs compiles one file a session: the first that is asked for among the CLI's.
    let one_file = r#"if [ "$6" = batch-byte-compile ]; then
        for file; do case $file in */neomacs-mcp-cli*) break; esac; done
        set -- "$1" "$2" "$3" "$4" "$5" "$6" "$file"
    fi"#;
    let emacs = home.script("emacs", &format!("{one_file}\nexec {:?} \"$@\"", emacs()));
    let session = |name: &str| {
        let mut client = headless(&home, &emacs);
        client.start_eval("(byte-code-function-p (symbol-function 'neomacs-mcp-cli-say))");
        wait_until(name, || copies(&home)[0].join(name).exists());
        client.finish().stdout
    };
    session("neomacs-mcp-cli.elc");
    assert_eq!(
        field(&session("neomacs-mcp-client-config.elc"), "text"),
        "t"
    );
}

#[test]
fn old_copies_go_unless_they_are_in_use() {
    let home = Home::new();
    let _user = headless(
        &home,
        &home.script("busy", ": >started; exec /bin/sleep 600"),
    );
    wait_until("the launch", || home.join("started").exists());
    let in_use = copies(&home).remove(0);
    for version in 0..6 {
        headless(&home, &home.script(&format!("emacs-{version}"), "")).ended();
    }
    assert!(copies(&home).len() <= 4);
    assert!(in_use.join("neomacs-mcp.el").exists());
}

#[test]
fn a_damaged_copy_is_replaced_and_an_open_cache_is_refused() {
    let home = Home::new();
    let emacs = home.script("emacs", "");
    headless(&home, &emacs).ended();
    let source = copies(&home)[0].join("neomacs-mcp.el");
    fs::remove_file(&source).unwrap();
    headless(&home, &emacs).ended();
    assert_eq!(
        fs::read_to_string(source).unwrap(),
        include_str!("../lisp/neomacs-mcp.el")
    );

    fs::set_permissions(
        home.join(".cache/neomacs-mcp"),
        PermissionsExt::from_mode(0o777),
    )
    .unwrap();
    headless(&home, &emacs)
        .ended()
        .assert(1, "open to other users");
}

#[test]
fn obarray_makes_tools_of_functions() {
    let home = Home::new();
    let call = ["call", "fn_string_pad", r#"{"string":"a","length":2}"#];
    let mut plain = home.relay_with_emacs(&["--headless"]);
    assert_ne!(run(plain.args(call)).status, Some(0));
    let mut offering = home.relay_with_emacs(&["--obarray", "--headless"]);
    assert_eq!(run(offering.args(call)).stdout, "a \n");
}
