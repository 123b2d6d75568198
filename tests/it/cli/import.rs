use std::io::Write;
use std::process::Stdio;

use super::Shell;
use crate::support::{Fields, Installation, Mode, Scene, eventually, json};

const ROWS: usize = 40;
const FIRST_BATCH: usize = 32;

#[tokio::test]
async fn files_as_people_save_them_give_the_same_job() {
    let shell = Shell::new().await;
    let clean =
        "run_at,json,tags\n2040-07-01T10:00:00Z,\"{\"\"city\"\":\"\"Zürich\"\"}\",\"a,b\"\n";
    shell.pipe(clean, "import --url HOOK").await.exits(0).says("1 created");
    let job = shell.job(shell.jobs().await[0].text("key")).await;
    assert_eq!(job["run_at"], "2040-07-01T10:00:00.000Z");
    assert_eq!((&job["json"], &job["tags"]), (&json!({ "city": "Zürich" }), &json!(["a", "b"])));

    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(Vec<u8>, &str); 6] = [
        (utf16, ""),
        (
            "\u{feff}Orders, as of today\r\n\r\n Run At ;JSON;Tags;\r\n;;;\r\n\
             01.07.2040 12:00;{\"city\":\"Zürich\"};a, b;\r\n"
                .into(),
            " --timezone Europe/Paris --date-order dmy",
        ),
        (
            b"tags\tflow\trunAt\tjson\r{a,b}\t\\N\t2040-07-01 10:00:00+00\t{\"city\":\"Z\xfcrich\"}".into(),
            " --encoding windows-1252",
        ),
        (
            " due | city | tags\n-----+------+-----\n Jul 1 2040 10:00AM | Zürich | a,b\n".into(),
            " --column run_at=due --payload city --timezone UTC",
        ),
        (r#"{"run_at": 2224749600, "json": {"city":"Zürich"}, "tags": ["a", "b"]}"#.into(), ""),
        (clean.repeat(2).replacen("2040", "2010", 1).into(), " --skip-past-due"),
    ];
    for (file, flags) in files {
        let ran = shell.pipe(file, &format!("import --url HOOK{flags}")).await;
        ran.exits(0).says("0 created, 1 already there");
    }
}

#[tokio::test]
async fn a_polled_table_becomes_keyed_jobs_with_payloads() {
    let shell = Shell::new().await;
    let table = "id,zip,expires_at,note,status\n42,01234,2040-01-31 09:00:00,,unpaid\n";
    let import = "import orders.csv --url HOOK --timezone Asia/Tokyo --column run_at=expires_at";
    shell.environment.write("orders.csv", table);
    shell.run(import).await.exits(2).says(r#"called "id", "zip", "note", "status""#);

    let flags = "--column key=id --key-prefix order- --payload id:number,zip,note --ignore status";
    let dry = shell.run(&format!("{import} {flags} --dry-run")).await;
    dry.exits(0).says(r#"{"id":42,"zip":"01234","note":null}"#).says("1 good");
    assert_eq!(shell.jobs().await.len(), 0);

    shell.run(&format!("{import} {flags} --tag moved")).await.exits(0);
    let job = shell.job("order-42").await;
    assert_eq!(
        (&job["run_at"], &job["tags"]),
        (&json!("2040-01-31T00:00:00.000Z"), &json!(["moved"]))
    );
    assert_eq!(job["json"], json!({ "id": 42, "zip": "01234", "note": null }));
}

#[tokio::test]
async fn a_key_that_a_spreadsheet_has_rewritten_draws_a_warning() {
    let shell = Shell::new().await;
    for (key, is_rewritten) in [("1001.0", true), ("1,23457E+17", true), ("v1.0", false)] {
        let file = format!("key;delay\n{key};1h\n");
        let ran = shell.pipe(file, "import --url HOOK --dry-run").await.exits(0);
        assert_eq!(ran.stderr.contains("warning: line 2: key"), is_rewritten, "{ran:?}");
    }
}

#[tokio::test]
async fn bad_rows_are_reported_by_line_and_the_good_ones_go_in() {
    let shell = Shell::new().await;
    let file = "key,run_at,url,body,flow\r\n\
                a,2040-01-01T00:00Z,,\"two\r\nlines\",\r\n\
                \r\n\
                b,01/02/2040 09:00,,,\r\n\
                c,,,,\r\n\
                d,2040-01-01T00:00Z,ftp://ann:hunter2@localhost,,\r\n\
                a,2041-01-01T00:00Z,,,\r\n\
                e,2040-01-01T00:00Z,,one, two,three\r\n\
                f,2040-01-01T00:00Z,,,nowhere\r\n\
                g,2040-01-01T00:00Z,,,\r\n";
    let faults = [
        (5, "run_at \"01/02/2040 09:00\" does not say which is the day"),
        (6, "has no time"),
        (7, "url \"ftp://REDACTED@localhost\": must start with `http://`"),
        (8, "key \"a\" is also in line 2"),
        (9, "has 6 cells and the header has 5"),
        (10, "flow \"nowhere\""),
    ];
    // Only the server knows its flows.
    for (flag, faults) in [(" --dry-run", &faults[..5]), ("", &faults[..])] {
        let lines =
            shell.pipe(file, &format!("import --url HOOK --json{flag}")).await.exits(7).lines();
        let (totals, bad) = lines.split_last().unwrap();
        assert_eq!((&totals["rows"], bad.len()), (&json!(8), faults.len()), "{lines:#?}");
        for (bad, (line, error)) in bad.iter().zip(faults) {
            assert!(bad["line"] == *line && bad.text("error").starts_with(error), "{bad}");
        }
    }
    assert_eq!(shell.jobs().await.len(), 2);
    assert_eq!(shell.job("a").await["body"], "two\r\nlines");
}

#[tokio::test]
async fn a_file_that_cannot_be_read_says_why() {
    let shell = Shell::new().await;
    for (file, cause) in [
        ("", "the file is empty"),
        ("PK\x03\x04", "save it as CSV"),
        ("[\n", "the file ends before its array does"),
        ("key,run_ta\na,2040-01-01T00:00Z\n", "\"run_ta\" (run_at?)"),
        ("key\na\n", "there is no column run_at or delay"),
        ("delay,Delay\n1h,2h\n", "have the same name"),
        ("delay,body\n1h,\"open\n2h,b\n3h,\"c\"\n", "line 2: a quote opens and is not closed"),
    ] {
        shell.pipe(file, "import --url HOOK").await.exits(2).says(cause);
    }
    assert_eq!(shell.jobs().await.len(), 0);
}

/// Its rows are wide, because a batch is full sooner by bytes than by rows.
fn two_batches(header: &str, row: impl Fn(usize) -> String) -> String {
    let body = "x".repeat(16 * 1024);
    let rows: String = (0..ROWS).map(|number| format!("{},{body}\n", row(number))).collect();
    format!("{header},body\n{rows}")
}

#[tokio::test]
async fn a_second_run_adds_only_what_a_killed_one_did_not_and_fires_nothing_again() {
    let shell = Shell::new().await;
    let file = two_batches("run_at,tags", |row| {
        format!("{}-01-01T00:00Z,{row}", if row == 0 { 2020 } else { 2040 })
    });

    // The pipe stays open, so the last rows wait for their batch to fill.
    let mut import = shell.environment.command();
    import
        .args(["import", "--send-past-due", "--url", &shell.hook()])
        .stdin(Stdio::piped())
        .stdout(Stdio::null());
    let mut import = import.spawn().unwrap();
    import.stdin.as_mut().unwrap().write_all(file.as_bytes()).unwrap();
    shell.scene.tenant.jobs_in("delivered", 1).await;
    import.kill().unwrap();
    import.wait().unwrap();

    let totals = shell.pipe(&file, "import --url HOOK --send-past-due --json").await.json();
    assert_eq!(
        [&totals["existing"], &totals["created"], &totals["past_due"]],
        [FIRST_BATCH, ROWS - FIRST_BATCH, 0]
    );
    assert_eq!(shell.jobs().await.len(), ROWS);
    assert_eq!(shell.scene.receiver.requests().len(), 1);
    let dry = shell.pipe(&file, "import --url HOOK --send-past-due --dry-run").await;
    dry.says("1 job would be sent at once");
}

#[tokio::test]
async fn a_row_whose_time_has_passed_is_sent_only_when_asked() {
    let shell = Shell::new().await;
    let file = "key,run_at\nold,2020-01-01T00:00Z\nnew,2040-01-01T00:00Z\n";

    let refused = shell.pipe(file, "import --url HOOK").await.exits(7).says("1 created, 1 bad");
    refused.says("line 2: its time has passed").says("--send-past-due");
    assert_eq!(shell.jobs().await.len(), 1);

    shell.pipe(file, "import --url HOOK --send-past-due").await.exits(0).says("1 created");
    shell.scene.receiver.first_for(shell.job("old").await.id()).await;
}

#[tokio::test]
async fn an_import_waits_out_a_rate_limit_and_finds_a_key_repeated_far_apart() {
    let shell = Shell::new().await;
    shell.scene.configure(json!({ "requests_per_second": 1 })).await;
    let file = two_batches("key,delay", |row| format!("k{},1d", row % (ROWS - 1)));
    // Leaves the import no request for a second.
    shell.scene.tenant.get("/v1/me").await;
    let ran = shell.pipe(file, "import --url HOOK").await;
    ran.exits(7).says("39 created, 1 bad").says("line 41: key \"k0\" is also in an earlier");
}

#[tokio::test]
async fn an_import_outlasts_a_lost_connection() {
    let shell = Shell::on(Scene::alone(&Installation::new(Mode::Embedded).await).await).await;
    let (environment, relay) = shell.environment.relayed("DUEHOOK_URL").await;
    let notes = environment.path("notes");
    let mut import = environment.command();
    import.args(["import", "--url", &shell.hook()]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut import = import.stderr(std::fs::File::create(&notes).unwrap()).spawn().unwrap();
    let file = two_batches("key,delay", |row| format!("k{row},1d")).replacen("k0,1d", "k0,", 1);
    import.stdin.as_mut().unwrap().write_all(file.as_bytes()).unwrap();
    let says = async |text| std::fs::read_to_string(&notes).unwrap().find(text);
    // The bad row is reported once the first batch has been answered.
    eventually("the first batch", async || says("line 2").await).await;

    relay.cut();
    drop(import.stdin.take());
    eventually("the import to notice", async || says("trying again").await).await;
    relay.mend();
    let output = tokio::task::spawn_blocking(|| import.wait_with_output()).await.unwrap().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "Read 40 rows: 39 created, 1 bad.\n");
}

#[tokio::test]
async fn the_server_refuses_one_object_of_an_array_and_takes_the_others() {
    let shell = Shell::new().await;
    let file = json!([{ "key": "a" }, { "key": "b", "flow": "nowhere" }, { "key": "c" }]);
    let ran = shell.pipe(file.to_string(), "import --url HOOK --delay 1d").await;
    ran.exits(7).says("line 1, object 2: flow \"nowhere\"").says("2 created, 1 bad");
}

#[tokio::test]
async fn escapes_are_refused_until_the_format_is_named() {
    let shell = Shell::new().await;
    let file = "key\trun_at\tbody\nk0\t2040-01-31 09:00:00+00\ta\nk1\t2040-01-31 09:00:00+00\tC:\\\\tmp\\tx\n";
    let ran = shell.pipe(file, "import --url HOOK").await.exits(2);
    ran.says("line 3: body has backslashes").says("--format copy");
    assert_eq!(shell.jobs().await.len(), 0);
    assert_eq!(shell.pipe(file, "import --url HOOK --format copy").await.exits(0).stderr, "");
    assert_eq!(shell.job("k1").await["body"], "C:\\tmp\tx");
}

#[tokio::test]
async fn an_ordered_flow_gets_its_rows_in_the_order_of_the_file() {
    let shell = Shell::new().await;
    shell.run("flows set o --ordered --paused").await.exits(0);
    let file = two_batches("key", |row| row.to_string());

    shell.pipe(file, "import --url HOOK --flow o --delay 0").await.exits(0);

    shell.run("flows resume o").await.exits(0);
    let requests = shell.scene.receiver.received(ROWS).await;
    let keys = requests.iter().map(|request| request.header("duehook-key").unwrap().parse());
    assert_eq!(keys.collect::<Result<Vec<usize>, _>>(), Ok(Vec::from_iter(0..ROWS)));
}
