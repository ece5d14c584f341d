use forge_core::documents::Call;
use serde_json::json;

use super::*;

/// Generated at run time, so that no secret scanner flags this file.
fn generate_token(seed: &str, length: usize, alphabet: &str) -> String {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    bytes.iter().map(|byte| alphabet.as_bytes()[*byte as usize % alphabet.len()] as char).collect()
}

const MIXED: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const HEX: &str = "0123456789abcdef";

fn create_redactor() -> Redactor {
    Redactor::new(Some(Path::new("/home/ada")), Some("ada"), &["open sesame".to_owned()])
}

/// Checks `text` both as it is and embedded in a JSON result.
fn assert_redacted(text: &str, secret: &str) {
    let redacted = create_redactor().redact_text(text);
    assert!(!redacted.contains(secret) && redacted.contains("[REDACTED"), "{text} became {redacted}");
    assert_eq!(create_redactor().redact_text(&redacted), redacted);
    let wrapped =
        create_redactor().redact_text(&json!({"output": format!("first\n{text}\nlast")}).to_string());
    let wrapped: Value = serde_json::from_str(&wrapped).expect(&wrapped);
    assert_eq!(wrapped["output"], format!("first\n{redacted}\nlast"));
}

#[test]
fn prefixed_keys_are_redacted_in_any_context() {
    #[rustfmt::skip]
    let formats = [
        ("sk-", 48, MIXED), ("sk-", 32, HEX), ("sk-proj-", 120, MIXED), ("sk-ant-api03-", 95, MIXED),
        ("sk-or-v1-", 64, HEX), ("nvapi-", 64, MIXED), ("hf_", 34, MIXED), ("gsk_", 52, MIXED),
        ("xai-", 80, MIXED), ("AKIA", 16, UPPER), ("AIza", 35, MIXED), ("ya29.", 90, MIXED),
        ("ghp_", 36, MIXED), ("github_pat_", 82, MIXED), ("glpat-", 20, MIXED), ("npm_", 36, MIXED),
        ("pypi-AgEIcHlwaS5vcmc", 60, MIXED), ("xoxb-1234567890-", 24, MIXED), ("sk_live_", 24, MIXED),
        ("dop_v1_", 64, HEX), ("shpat_", 32, HEX), ("hvs.", 90, MIXED), ("123456789:AA", 33, MIXED),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.", 43, MIXED),
    ];
    for (prefix, length, alphabet) in formats {
        for template in ["@", "use @ for this.", "export X='@'", "id,@,7", "{\"value\": \"@\"}", "f(@)"] {
            let body = generate_token(&format!("{prefix}{template}"), length, alphabet);
            assert_redacted(&template.replace('@', &format!("{prefix}{body}")), &body);
        }
    }
}

#[test]
fn passwords_and_unprefixed_tokens_are_detected_by_context() {
    let passwords = [
        "postgres://app:§@db.internal/main",
        "redis://:§@cache:6379",
        "psql --password §",
        "tool --db-password='§' run",
        "mysql -u root -p§ shop",
        "sshpass -p '§' ssh host",
        "curl -s -u admin:§ https://example.com",
        "docker login -u me -p §",
        "PGPASSWORD=§ psql",
        "DB_PASS=§",
        "password = §",
        "  password: §",
        "{\"password\": \"§\"}",
        "connect(password='§')",
        "Server=db;Uid=sa;Pwd=§;",
        "CREATE USER a IDENTIFIED BY '§';",
        "machine example.com login me password §",
        "<password>§</password>",
        "The password is §.",
    ];
    for template in passwords {
        for password in ["hunter22", "Tr0ub4dor!3x", "c0rrect-horse-battery"] {
            assert_redacted(&template.replace('§', password), password);
        }
    }
    let tokens = [
        "Authorization: Bearer §",
        "curl -H \"X-Api-Key: §\" host",
        "aws_secret_access_key = §",
        "export SERVICE_TOKEN=§",
        "{\"client_secret\": \"§\"}",
        "token: §",
        "MAPS_KEY=§",
        "deploy --token §",
        "https://example.com/v1?access_token=§&page=2",
        "https://§@example.com/repo.git",
    ];
    for template in tokens {
        for alphabet in [MIXED, HEX] {
            let token = generate_token(template, 40, alphabet);
            assert_redacted(&template.replace('§', &token), &token);
        }
    }
    assert_redacted("say open sesame twice", "open sesame");
}

#[test]
fn complete_and_truncated_private_keys_are_redacted() {
    let body = generate_token("key", 64, MIXED);
    let format_marker = |word: &str| format!("-----{word} OPENSSH PRIVATE KEY-----");
    assert_redacted(&format!("{}\n{body}\n{body}\n{}", format_marker("BEGIN"), format_marker("END")), &body);
    assert_redacted(&format!("{}\n{body}\n{body}", format_marker("BEGIN")), &body);
    assert_redacted(&format!("{body}\nAAAA==\n{}", format_marker("END")), &body);
}

#[test]
fn ordinary_data_and_code_are_unchanged() {
    let hash = generate_token("hash", 64, HEX);
    for text in [
        &format!("{hash}  notes.txt\ncommit {}\nkey: {hash}\nnext_page_token: {hash}", &hash[..40]),
        "id,token,key\n550e8400-e29b-41d4-a716-446655440000,a1b2c3d4e5f6,7",
        "the user ran it as root in /home/user, then read /root/notes and <root></root>",
        "risk-adjusted-return-for-2024-q1 and sk-learn-compatible-estimators",
        "password = getpass()\nself.password = password\npassword: str\npassword=self.password1",
        "API_KEY=$API_KEY\napi_key = os.environ[\"KEY\"]\nTOKEN=your-token-here\nmax_tokens: 4096",
        "mkdir -p out && ssh -p 2222 host && docker run -u 1000:1000 image",
        "http://localhost:8080/a@b and Failed password for invalid user bob",
        "def login(password: str):\nhttps://%{NAME}:%{KEY}@example.com",
        "adapter, canada and /home/adam",
    ] {
        assert_eq!(create_redactor().redact_text(text), text);
    }
    let root = Redactor::new(Some(Path::new("/root")), Some("root"), &[]);
    assert_eq!(root.find_matches("root in /root/a"), []);
}

#[test]
fn placeholders_depend_on_the_secret_alone() {
    let [one, two] = ["1", "2"].map(|seed| format!("ghp_{}", generate_token(seed, 36, MIXED)));
    let both = create_redactor().redact_text(&format!("{two} {one}"));
    let separate = [&two, &one].map(|key| Redactor::default().redact_text(key));
    assert_eq!(both, separate.join(" "));
    assert_ne!(create_redactor().redact_text(&one), create_redactor().redact_text(&two));
}

#[test]
fn findings_distinguish_secrets_from_names() {
    let findings = create_redactor().find_matches("/var/mail/ada: /home/ada/a, open sesame");
    let kinds: Vec<_> = findings.iter().map(|finding| finding.kind).collect();
    assert_eq!(kinds, [SensitiveKind::User, SensitiveKind::Home, SensitiveKind::Secret]);
}

#[test]
fn a_foreign_traces_user_and_repeated_secrets_are_redacted() {
    let trace = |home: &str, user: &str, password: &str| Trace {
        prompt: format!("Log in with {password}"),
        calls: vec![Call {
            tool: "login".into(),
            args: json!({"password": password, "files": [format!("{home}/a")]}),
            result: format!("-rw-r--r-- 1 {user} staff"),
            remark: Some(format!("Trying {password}")),
        }],
        cwd: Some(format!("{home}/work")),
        ..Trace::default()
    };
    let redacted = create_redactor().redact_trace(trace("/Users/grace", "grace", "hunter22"));
    assert_eq!(redacted, trace(HOME, "user", "[REDACTED]"));
}

#[test]
fn the_user_name_is_redacted_as_an_account_and_not_as_a_value() {
    let redactor =
        create_redactor().with_secrets_from(&Trace { cwd: Some("/srv/ada/site".into()), ..Trace::default() });
    for (text, expected) in [
        ("/tmp/pytest-of-ada/1 /mnt/c/Users/ada", "/tmp/pytest-of-user/1 /mnt/c/Users/user"),
        ("drwxr-xr-x+ 2 ada ada 64 ada.txt", "drwxr-xr-x+ 2 user user 64 ada.txt"),
        ("/srv/ada/site/ada/a.csv", "/srv/user/site/ada/a.csv"),
    ] {
        assert_eq!(redactor.redact_text(text), expected);
    }
    for text in [
        "Write the rows whose owner is ada to reports/ada.csv",
        "awk '$2 == \"ada\" || /ada/' a.csv | sed s/ada/bob/ > ./tmp/ada",
        "7,ada,ada@example.com,GET /users/ada,https://example.com/home/x/ada",
    ] {
        assert_eq!(redactor.redact_text(text), text);
        assert!(!redactor.find_user_names(text).is_empty(), "{text}");
    }
}

#[test]
fn key_files_are_detected_by_name() {
    for path in [".env", "app/.env.local", "ID_RSA", "tls/server.key", ".aws/config", "prod.env"] {
        assert!(is_secret_file(Path::new(path)), "{path}");
    }
    for path in [".env.example", "id_rsa.pub", "keys.csv", "environment.yml"] {
        assert!(!is_secret_file(Path::new(path)), "{path}");
    }
}

#[test]
fn redaction_removes_a_key_from_any_text_and_is_idempotent() {
    let escapes = ["é", "日本", "😀", "\\", "\\n", "\\\"", "\"", "'"];
    let pieces = [escapes, ["=", ": ", "\r\n", " ", "/home/ada", "ada", "@", "x1"]].concat();
    for seed in 0..500 {
        let [before, after] = ["before", "after"].map(|side| {
            let digits = generate_token(&format!("{side}{seed}"), seed % 12, HEX);
            digits.chars().map(|digit| pieces[HEX.find(digit).unwrap()]).collect::<String>()
        });
        let body = generate_token(&seed.to_string(), 36, MIXED);
        let text = format!("{before} ghp_{body} {after}");
        let findings = create_redactor().find_matches(&text);
        assert!(findings.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start), "{text}");
        let redacted = create_redactor().redact_text(&text);
        let is_leaked = redacted.contains(&body[..8]) || redacted.contains(&body[28..]);
        assert!(!is_leaked, "{text} became {redacted}");
        assert_eq!(create_redactor().redact_text(&redacted), redacted, "{text}");
        assert_eq!(create_redactor().find_matches(&redacted), [], "{text}");
    }
}
