//! The optional embedding model, with a synthetic model in which two words are synonyms.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::{SKILLS_DIRECTORY, add_skill_library, get_top_skill};
use crate::support::TestEnvironment;

const QUERY: &str = "zeppelin";

/// Returns the files of a BERT model with no layers, which maps `airship` and `zeppelin` to one vector.
fn create_model_files() -> [(&'static str, Vec<u8>); 3] {
    let (special, airship) = ([0.0; 4], [1.0, -1.0, 0.0, 0.0]);
    let tensors: [(&str, Vec<f32>); 5] = [
        ("word_embeddings.weight", [special, special, special, airship, airship].concat()),
        ("position_embeddings.weight", vec![0.0; 64 * 4]),
        ("token_type_embeddings.weight", vec![0.0; 4]),
        ("LayerNorm.weight", vec![1.0; 4]),
        ("LayerNorm.bias", vec![0.0; 4]),
    ];
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, values) in tensors {
        let offsets = [data.len(), data.len() + 4 * values.len()];
        header[format!("embeddings.{name}")] =
            json!({"dtype": "F32", "shape": [values.len() / 4, 4], "data_offsets": offsets});
        data.extend(values.into_iter().flat_map(f32::to_le_bytes));
    }
    let header = header.to_string().into_bytes();
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": 4, "num_attention_heads": 1,
        "intermediate_size": 4, "num_hidden_layers": 0, "layer_norm_eps": 1e-12,
    });
    [
        ("config.json", config.to_string().into()),
        ("vocab.txt", "[UNK]\n[CLS]\n[SEP]\nairship\nzeppelin\n".into()),
        ("model.safetensors", [(header.len() as u64).to_le_bytes().into(), header, data].concat()),
    ]
}

/// Serves `maker/tiny` through a redirect, as a hub does. Returns its URL.
fn start_hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let lines = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let path = lines[0].split(' ').nth(1).unwrap();
            let file = create_model_files().into_iter().find(|(name, _)| path[1..] == **name);
            let (status, body) = match (file, path.strip_prefix("/maker/tiny/resolve/main")) {
                (Some((_, bytes)), _) => ("200 OK".into(), bytes),
                (None, Some(target)) => (format!("302 Found\r\nLocation: {target}"), Vec::new()),
                (None, None) => ("404 Not Found".into(), Vec::new()),
            };
            write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

fn create_environment() -> TestEnvironment {
    let test_env = add_skill_library(TestEnvironment::new().with_variable("HF_ENDPOINT", &start_hub()));
    let document = "---\ndescription: Moor an airship.\nmetadata:\n  paraphrases: [dock the airship]\n---\n";
    test_env.write(&format!("{SKILLS_DIRECTORY}/mooring/SKILL.md"), document);
    test_env
}

#[test]
fn rebuild_downloads_the_model_and_compose_does_not() {
    let test_env = create_environment();
    test_env.write("state/config.yaml", "embedding_model: maker/tiny\n");
    let output = test_env.run(&["compose", QUERY]).assert_exit_code(0);
    assert!(
        output.stdout == "No skill fits.\n" && output.stderr.contains("skill-forge rebuild"),
        "{output:?}"
    );

    let is_downloaded = || test_env.run(&["rebuild"]).assert_exit_code(0).stderr.contains("Downloading");
    assert_eq!([is_downloaded(), is_downloaded()], [true, false]);
    assert_eq!(get_top_skill(&test_env, QUERY), "mooring");
    assert_eq!(get_top_skill(&test_env, "good morning"), "");

    let cache = test_env.read_tree("state/index/embeddings");
    let (path, bytes) = cache.files().next().unwrap();
    test_env.write(&format!("state/index/embeddings/{}", path.display()), vec![0; bytes.len()]);
    assert_eq!(get_top_skill(&test_env, QUERY), "mooring");
    test_env.write("state/models/maker/tiny/model.safetensors", "corrupt");
    assert!(is_downloaded());

    test_env.write("state/config.yaml", "embedding_model: maker/missing\n");
    assert!(test_env.run(&["rebuild"]).assert_exit_code(4).stderr.contains("404"));
    test_env.write("state/config.yaml", "embedding_model: ../tiny\n");
    test_env.run(&["rebuild"]).assert_input_error("owner/name");
}

#[test]
fn invalid_model_in_a_directory_fails_rebuild_but_not_compose() {
    let test_env = create_environment();
    test_env.write("state/config.yaml", json!({"embedding_model": test_env.path("model")}).to_string());
    let files = create_model_files();
    let config = str::from_utf8(&files[0].1).unwrap();
    for (name, contents, cause) in [
        ("config.json", config.replace("bert", "mpnet").into_bytes(), "model_type"),
        ("config.json", config.replace("heads\":1", "heads\":0").into(), "nonzero"),
        ("config.json", config.replace("layers\":0", "layers\":1").into(), "encoder.layer.0"),
        ("vocab.txt", "airship".into(), "[CLS]"),
        ("model.safetensors", files[2].1[..files[2].1.len() - 1].into(), "safetensors header"),
    ] {
        for (name, bytes) in &files {
            test_env.write(&format!("model/{name}"), bytes);
        }
        assert_eq!(get_top_skill(&test_env, QUERY), "mooring");
        test_env.write(&format!("model/{name}"), contents);
        test_env.run(&["rebuild"]).assert_input_error(cause);
        assert_eq!(get_top_skill(&test_env, "moor the airship"), "mooring");
    }
}
