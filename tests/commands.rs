//! The subcommands that run as Lisp, from the shell to a real editor.

mod common;

use std::fs;
use std::os::unix::fs::symlink;

use common::*;

#[test]
fn call_fills_in_the_instance_and_reports_failure() {
    let home = Home::new();
    let call = |words: &[&str]| run(home.relay_with_emacs(&["call"]).args(words));
    call(&["neomacs_identity"]).assert(1, "no editor is running");

    let editor = RealEditor::start(&home, "");
    let code = r#"{"code": "(intern (upcase \"é%s\"))"}"#;
    assert_eq!(call(&["neomacs_eval", code]), Ended::quietly_with("É%S\n"));
    let failed = call(&["--socket", &editor.socket, "eval", r#"{"code": "(car 1)"}"#]);
    assert_eq!(failed.status, Some(1));
    assert_has(&failed.stdout, "listp");
    call(&["nonesuch"]).assert(1, "nonesuch");
    call(&["eval", "{code}"]).assert(1, "The arguments are not JSON");
    call(&["eval", "[]"]).assert(1, "must be a JSON object");
}

#[test]
fn call_works_headless() {
    let home = Home::new();
    let words = [
        "call",
        "--headless",
        "neomacs_eval",
        r#"{"code": "(+ 1 2)"}"#,
    ];
    assert_eq!(
        run(&mut home.relay_with_emacs(&words)),
        Ended::quietly_with("3\n")
    );
}

#[test]
fn doctor_names_a_missing_editor_and_an_older_one() {
    let home = Home::new();
    let sick = run(&mut home.relay_with_emacs(&["doctor"]));
    assert_eq!(sick.status, Some(1), "{sick:?}");
    assert_has(
        &sick.stdout,
        "FAIL  No editor is running; run M-x neomacs-mcp-start",
    );

    let editor = RealEditor::start(&home, r#"(setq neomacs-mcp-version "0.0.1")"#);
    let well = run(&mut home.relay_with_emacs(&["doctor"]));
    assert_eq!(well.status, Some(0), "{well:?}");
    assert_has(&well.stdout, &format!("answers at {}", editor.socket));
    assert_has(
        &well.stdout,
        "runs the older Lisp 0.0.1, which keeps working",
    );
    assert_has(
        &well.stdout,
        &format!("is version {}\n", env!("CARGO_PKG_VERSION")),
    );
}

#[test]
fn our_library_wins_over_the_editors_own() {
    let home = Home::new();
    let theirs = home.join("theirs");
    fs::create_dir(&theirs).unwrap();
    let library = "(defun neomacs-mcp-start ()) (provide 'neomacs-mcp)";
    fs::write(theirs.join("neomacs-mcp.el"), library).unwrap();
    let init = ";; Mine.\n(progn (require 'neomacs-mcp)\n  (neomacs-mcp-start))\n";
    fs::write(home.join(".emacs"), init).unwrap();
    let path = format!("{}:", theirs.display());
    let relay = |words: &[&str]| run(home.relay_with_emacs(words).env("EMACSLOADPATH", &path));

    let bare = r#"(neomacs-mcp-load)
        (defun neomacs-mcp-identity--describe () '(:instance "x" :pid 1))"#;
    let _other = RealEditor::start(&home, bare);
    let report = relay(&["doctor"]).stdout;
    assert_has(&report, "loads the editor's own");
    assert_has(&report, "(pid 1) serves its own neomacs-mcp library");

    assert_eq!(relay(&["setup", "--init"]).status, Some(0));
    let editor = RealEditor::start_with(&home, &["-L", "~/theirs", "-l", "~/.emacs"]);
    let report = relay(&["doctor"]).stdout;
    assert_has(&report, &format!("answers at {}", editor.socket));
    assert!(!report.contains("loads the editor's own"));
    relay(&["setup", "--remove"]);
    assert_eq!(fs::read_to_string(home.join(".emacs")).unwrap(), init);
}

#[test]
fn setup_names_the_link_by_which_it_was_run() {
    let home = Home::new();
    let link = home.join("neomacs-mcp");
    symlink(env!("CARGO_BIN_EXE_neomacs-mcp"), &link).unwrap();
    let mut setup = home.command(&link);
    setup.env("EMACS", emacs()).args(["setup", "--dry-run"]);
    assert_has(&run(&mut setup).stdout, &format!(r#""command":{link:?}"#));
}

#[test]
fn setup_in_an_empty_home_gives_an_editor_with_every_documented_tool() {
    let home = Home::new();
    let setup = |words: &[&str]| run(home.relay_with_emacs(&["setup"]).args(words));
    setup(&["--client", "vim"]).assert(2, "Unknown client");
    assert_has(
        &setup(&["--init", "--dry-run"]).stdout,
        "Would start the endpoint in ~/.emacs.d/init.el\n",
    );
    assert_eq!(fs::read_dir(home.join("")).unwrap().count(), 1);

    let first = setup(&["--init"]);
    assert_eq!((first.status, first.stderr.as_str()), (Some(0), ""));
    assert_has(&setup(&["--init"]).stdout, "Nothing to change");
    assert!(
        home.join(".local/share/neomacs-mcp/lisp/neomacs-mcp.elc")
            .exists()
    );

    assert_has(
        &run(&mut home.relay_with_emacs(&["doctor"])).stdout,
        " -L ~/.local/share/neomacs-mcp/lisp -l neomacs-mcp -f neomacs-mcp-start\n",
    );

    let _editor = RealEditor::start_with(&home, &["-l", "~/.emacs.d/init.el"]);
    let tools = Process::spawn(&mut home.relay(&[])).ask("tools/list", "{}");
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tools.md")).unwrap();
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let words = headings.flat_map(|line| line.split([' ', '`']));
    let documented: Vec<_> = words.filter(|word| word.starts_with("neomacs_")).collect();
    assert!(documented.contains(&"neomacs_eval"));
    for name in documented {
        assert_has(&tools, &format!(r#""name":"{name}""#));
    }

    let doctor = || run(&mut home.relay_with_emacs(&["doctor"])).stdout;
    assert!(!doctor().contains("restart it"));
    let stamp = home.join(".local/share/neomacs-mcp/lisp/compiled-by");
    fs::write(&stamp, fs::read(&stamp).unwrap()).unwrap();
    assert_has(&doctor(), "started before setup last installed the Lisp");

    assert_eq!(setup(&["--remove"]).status, Some(0));
    assert_eq!(names_in(&home.join(".local/share")), [""; 0]);
    // The editor has not yet loaded what this tool needs.
    let call = ["call", "run", r#"{"command": "echo kept"}"#];
    assert_has(&run(&mut home.relay(&call)).stdout, "exit 0");
    run(&mut home.relay(&["call", "eval", r#"{"code": "(kill-emacs)"}"#]));
    wait_until("the copy is gone", || {
        names_in(&home.join("tmp")).is_empty()
    });
}
