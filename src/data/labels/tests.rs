use super::*;

fn labels(name: &str, text: &str, count: impl Into<Option<usize>>) -> Result<Labels> {
    let classes = Classes { count: count.into(), has_one_score: false };
    read(Path::new(name), text.as_bytes(), classes)
}

#[track_caller]
fn assert_names<const N: usize>(name: &str, text: &str, expected: [&str; N]) {
    let found = labels(name, text, N).unwrap_or_else(|error| panic!("{text:?}: {error:#}"));
    assert_eq!(found, expected.map(str::to_owned).into_iter().enumerate().collect(), "{text:?}");
}

const ANIMALS: [&str; 3] = ["cat", "ant, emmet", "dog"];

#[test]
fn plain_lists_with_and_without_indexes() {
    for text in [
        "cat\r\n\r\nant, emmet\r\ndog\r\n\r\n",
        "0 cat\r1\u{a0}ant, emmet\r2 dog\r",
        "  2  dog\n0:cat\n1\tant, emmet\n",
    ] {
        assert_names("labels.txt", text, ANIMALS);
        assert_names("labels.csv", text.replace('\t', " ").as_str(), ANIMALS);
    }
    assert_names("labels.txt", "cat\n\ndog\n", ["cat", "", "dog"]);
}

#[test]
fn a_name_may_start_like_an_index_or_a_list() {
    for names in [
        ["5 km/h", "15 km/h", "30 km/h"],
        ["0 km/h", "30 km/h", "stop"],
        ["1 finger", "2 fingers", "3 fingers"],
        ["2 euro", "2 cent", "1 euro"],
        ["cat", "35 mm film", "dog"],
        ["0", "10", "2"],
        ["[PAD]", "a", "[SEP]"],
        ["{", "a", "}"],
        ["label", "name", "id"],
    ] {
        for file in ["labels.txt", "labels.csv"] {
            assert_names(file, &names.join("\n"), names);
        }
        let numbered = (0..3).map(|index| format!("{index},{}\n", names[index]));
        let numbered: String = numbered.collect();
        assert_names("labels.txt", &numbered, names);
        assert_names("labels.csv", &format!("id,name\n{numbered}"), names);
    }
    let signs: String = (1..20).map(|step| format!("{} km/h\n", 5 * step)).collect();
    assert_eq!(labels("labels.txt", &format!("{signs}stop"), 20).unwrap()[&0], "5 km/h");
}

#[test]
fn a_numbered_list_may_leave_out_the_background_or_have_gaps() {
    assert_eq!(labels("l", "1 cat\n2 dog", 3).unwrap()[&2], "dog");
    assert_eq!(labels("l", "0 cat\n2 dog", 9).unwrap()[&2], "dog");
}

#[test]
fn any_count_fits_a_model_that_does_not_tell_its_own() {
    for (text, class, name) in [("a\nb", 1, "b"), ("0 a\n7 b", 7, "b"), ("5 t\n7 t", 1, "7 t")] {
        assert_eq!(labels("l", text, None).unwrap()[&class], name);
    }
}

#[test]
fn a_background_that_the_model_lacks_is_left_out() {
    assert_names("l", "???\ncat\ndog", ["cat", "dog"]);
    assert_names("l", "0 Background\n1 cat\n2 dog", ["cat", "dog"]);
    assert_names("l", "background\ncat\ndog", ["background", "cat", "dog"]);
}

#[test]
fn documents_as_exporters_write_them() {
    for text in [
        r#"["cat", "ant, emmet", "dog"]"#,
        r#"{"0": ["n01", "cat"], "1": ["n02", "ant, emmet"], "2": ["n03", "dog"]}"#,
        r#"{"size": [2], "id2label": {"0": "cat", "2": "dog", "1": "ant, emmet"}, "label2id": {}}"#,
        r#"{"label2id": {"dog": "2", "cat": "0", "ant, emmet": "1"}}"#,
        r#"{"dog": 2, "cat": 0, "ant, emmet": 1}"#,
        r#"{"modelName": "m", "labels": ["cat", "ant, emmet", "dog"]}"#,
        r#"[{"id": 2, "name": "dog"}, {"id": 0, "name": "cat"}, {"id": 1, "name": "ant, emmet"}]"#,
        r#"[[2, "dog"], [0, "cat"], [1, "ant, emmet"]]"#,
        "{'imgsz': (8, 8), 'nms': False, 'names': {0: 'cat', 1: \"ant, emmet\", 2: 'dog'}}",
        "{0: 'cat',\n 1: 'ant, emmet',\n 2: 'dog'}\n",
        "[\n\t'cat',\n\t'ant, emmet',\n\t'dog',\n]",
    ] {
        assert_names("labels.json", text, ANIMALS);
        assert_names("labels.txt", text, ANIMALS);
    }
    for text in [
        "task: detect\nimgsz: &size\n- 8\nagain: *size\nnames:\n  0: cat\n  1: ant, emmet\n  2: dog\n",
        "# classes\nnc: 3\nnames: [cat, 'ant, emmet',\n        dog]  # all\n",
        "---\n- cat\n- ant, emmet\n- dog\n",
    ] {
        assert_names("metadata.YAML", text, ANIMALS);
    }
}

#[test]
fn names_in_documents_stay_as_they_are_written() {
    let names = ["no", "null", "007", "1.50", "5"];
    assert_names("l.yaml", &format!("names: [{}]", names.join(", ")), names);
    assert_names("l.json", r#"["\ud83d\udc08", "gr\u00fcn"]"#, ["🐈", "grün"]);
    assert_names("l.json", r#"{"names": 0, "labels": 1}"#, ["names", "labels"]);
    for text in [
        r#"{"10": 0, "5": 1}"#,
        r#"{"0": 10, "1": 5}"#,
        r#"{"0": "10", "1": "5"}"#,
        r#"{"label2id": {"10": 0, "5": 1}}"#,
    ] {
        assert_names("l.json", text, ["10", "5"]);
    }
}

#[test]
fn tables_as_exporters_and_spreadsheets_write_them() {
    let class_map = "index,mid,display_name\n0,/m/a,cat\n1,/m/b,\"ant, emmet\"\n2,/m/c,dog\n";
    assert_names("labels.txt", class_map, ANIMALS);
    for text in [
        class_map,
        "0,cat\n1,ant, emmet\n2,dog",
        "id,label\n0,cat\n1,ant, emmet\n2,dog",
        "My classes;\r\n;\r\nNummer;Tier\r\n2;dog\r\n0;cat\r\n1;ant, emmet\r\n;\r\n",
        "Class Name\tcount\tClass ID\ndog\t7\t2\ncat\t7\t0\nant, emmet\t7\t1",
        ",0\n0,cat\n1,\"ant, emmet\"\n2,dog",
        "dog,2\ncat,0\n\"ant, emmet\",1",
        "name,r,g,b\ncat,2,0,0\n\"ant, emmet\",1,0,0\ndog,0,0,0",
        "mid,name\n/m/a,cat\n/m/b,\"ant, emmet\"\n/m/c,dog",
        "label\ncat\n\"ant, emmet\"\ndog",
        "cat,\"ant, emmet\",dog",
    ] {
        assert_names("labels.csv", text, ANIMALS);
    }
}

#[test]
fn says_why_a_list_does_not_fit() {
    let rows: String = (0..20).map(|index| format!("\n{index} name")).collect();
    let message = labels("l.txt", &format!("our classes{rows}"), 21).unwrap_err().to_string();
    assert!(message.contains("but \"our classes\" does not"), "{message}");
    let (deep, large) = ("- ".repeat(100_000), "a\n".repeat(1 << 23) + "a");
    for (name, text, expected) in [
        ("l", "\n", "no labels"),
        ("l", "cat\ndog", "2 labels, but the model has 3 classes; one may have a background class"),
        ("l", "0 a\n1 b\n2 c\n3 d", "class 3, but the model's are 0 to 2"),
        ("l", "0 a\n1 b", "labels 0 to 1, but the model's classes are 0 to 2; one may have a back"),
        ("l", "1 a", "labels 1 to 1, but"),
        ("l", "1 a\n1 b", "class 1 twice"),
        ("l", "a\0\n\0b\0\n\0c\0", "zero bytes"),
        ("l", &large, "over 16777216 bytes"),
        ("l.pbtxt", "item {\nid: 1\n}", "protobuf label map"),
        ("l.csv", "id,name\n0,a\n,b\n2,c", "the row [\"\", \"b\"] has no index"),
        ("l.csv", "id,name\n0,a\n1,b", "labels 0 to 1, but"),
        ("l.json", "[\"a\", \"b\"", "no valid JSON: EOF"),
        ("l.json", "// ours\n{\"0\": \"a\"}", "no valid JSON: expected value at line 1"),
        ("l.json", r#"{"0": "a", "1": "b", "note": "c"}"#, "but \"note\" is not"),
        ("l.json", r#"{"1": "a", "2": "b", "3": "c"}"#, "class 3, but the model's are 0 to 2"),
        ("l.json", r#"{"n01": "a", "n02": "b", "n03": "c"}"#, "no list of labels"),
        ("l.json", r#"{"0": 1, "1": 2, "2": 0}"#, "either side could be the indexes"),
        ("l.json", r#"["a", {"colour": 1}, "c"]"#, "entry 1 has no name"),
        ("l.json", r#"[{"id": 1, "name": "a"}, "b", "c"]"#, "entry 1 has no index"),
        ("l.yaml", "names: {0: a, 0: b}", "the key \"0\" twice"),
        ("l.yaml", "# nothing", "no list of labels"),
        ("l.yaml", &deep, "nested over 64 levels"),
    ] {
        let message = format!("{:#}", labels(name, text, 3).unwrap_err());
        assert!(message.contains(expected), "{expected}: {message}");
    }
}
