//! Names and figures as every report shows them. The command shares these; they may change in any
//! release.

/// The most characters of a short name.
const SHORT_NAME: usize = 40;
const ELLIPSIS: &str = "...";

/// For a model that is mostly float.
pub const ADVICE_TO_QUANTIZE: &str =
    "The DSP gains only on 8-bit data; `hexbridge quantize` makes an int8 model of this one.";
/// For the costs of a model with branches or loops.
pub const BODIES_COUNT_ONCE: &str = "The body of each branch and loop counts once.";

/// Text from a file, with control characters escaped so that a terminal shows them.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(character.escape_unicode());
            }
            _ if character.is_control() => shown.extend(character.escape_debug()),
            _ => shown.push(character),
        }
    }
    shown
}

/// A tensor's name as a table has room for it.
///
/// Converters join the names of all that they fuse with `;`, and the first is enough to find the
/// layer. It is a path of scopes, whose end differs most between layers, as long as it has a number.
pub fn short_name(name: &str) -> String {
    name_within(name, SHORT_NAME)
}

/// As [`short_name`], in at most `most` characters.
pub(crate) fn name_within(name: &str, most: usize) -> String {
    let path = printable(name.split(';').find(|part| !part.is_empty()).unwrap_or(name));
    let fits = |text: &str| text.chars().count() <= most;
    if fits(&path) {
        return path;
    }
    let path = Vec::from_iter(path.split('/').map(without_module)).join("/");
    if fits(&path) {
        return path;
    }
    let room = most - ELLIPSIS.len();
    let end = path.char_indices().nth_back(room - 1).map_or(0, |(start, _)| start);
    if let Some(start) = last_numbered_scope(&path).filter(|&start| start < end) {
        let before = if start > 0 { ELLIPSIS } else { "" };
        let kept: String = path[start..].chars().take(room - before.len()).collect();
        return format!("{before}{kept}{ELLIPSIS}");
    }
    let whole_scopes = path[end..].find('/').filter(|&start| start < room / 3).unwrap_or(0);
    format!("{ELLIPSIS}{}", &path[end + whole_scopes..])
}

/// Where the last scope such as `block_3` starts.
fn last_numbered_scope(path: &str) -> Option<usize> {
    let number =
        path.as_bytes().windows(2).rposition(|it| it[0] == b'_' && it[1].is_ascii_digit())?;
    Some(path[..number].rfind('/').map_or(0, |slash| slash + 1))
}

/// PyTorch's converter gives a scope its class in full, as in `torch.nn.Conv2d_0`.
fn without_module(scope: &str) -> &str {
    let class = scope.rsplit('.').next().filter(|last| last.starts_with(char::is_uppercase));
    class.unwrap_or(scope)
}

/// Neither 0% nor 100% unless it is so.
pub fn percent(part: u64, whole: u64) -> String {
    match part {
        0 => "0%".to_owned(),
        _ if part == whole => "100%".to_owned(),
        _ => format!("{:.1}%", (100.0 * part as f64 / whole as f64).clamp(0.1, 99.9)),
    }
}

/// A positive number to three digits.
pub fn digits(value: f64) -> String {
    let decimals = [99.95, 9.995, 0.9995].iter().take_while(|&&least| value < least).count();
    format!("{value:.decimals$}")
}

/// A figure, and the prefix of the thousands that it counts.
fn scaled(figure: u64) -> (String, &'static str) {
    let mut prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter();
    match prefixes.find(|&(unit, _)| figure as f64 >= 0.9995 * unit) {
        Some((unit, prefix)) => (digits(figure as f64 / unit), prefix),
        None => (figure.to_string(), ""),
    }
}

/// Such as `12.3 k`.
pub fn count(figure: u64) -> String {
    let (number, prefix) = scaled(figure);
    format!("{number} {prefix}").trim_end().to_owned()
}

/// Such as `151 kB`.
pub fn bytes(figure: u64) -> String {
    let (number, prefix) = scaled(figure);
    format!("{number} {prefix}B")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_keeps_what_tells_layers_apart() {
        for (name, short) in [
            ("conv_1", "conv_1"),
            ("model/dense/Relu;model/dense/BiasAdd;x", "model/dense/Relu"),
            (";second", "second"),
            (
                "FeatureExtractor/MobilenetV3/expanded_conv_8/depthwise/Relu6;more",
                ".../expanded_conv_8/depthwise/Relu6",
            ),
            (
                "Net/Conv2d_13_pointwise_2_Conv2d_4_3x3_s2_192/Relu6",
                "...Conv2d_13_pointwise_2_Conv2d_4_3x3...",
            ),
            (
                "nets.Net/torch.nn.modules.container.Sequential_2/torch.nn.Conv2d_0;",
                "Net/Sequential_2/Conv2d_0",
            ),
            (
                "block_6/project/batch_norm/FusedBatchNormV3",
                "block_6/project/batch_norm/FusedBatch...",
            ),
            ("model/tf.nn.convolution_70/input.77", "model/tf.nn.convolution_70/input.77"),
            ("\x1b[2J\n\u{202e}", r"\u{1b}[2J\n\u{202e}"),
        ] {
            assert_eq!(short_name(name), short);
        }
        for character in ["é", "\0"] {
            assert_eq!(short_name(&character.repeat(99)).chars().count(), SHORT_NAME);
        }
    }

    #[test]
    fn figures_have_three_digits() {
        let shown = [0, 999, 1000, 12_349, 999_499, 999_500, 2_761_000_000].map(count);
        assert_eq!(shown, ["0", "999", "1.00 k", "12.3 k", "999 k", "1.00 M", "2.76 G"]);
        assert_eq!([bytes(7), bytes(150_528)], ["7 B", "151 kB"]);
    }

    #[test]
    fn a_share_is_not_rounded_to_all_or_nothing() {
        let shown = [0, 1, 50_000, 99_999, 100_000].map(|part| percent(part, 100_000));
        assert_eq!(shown, ["0%", "0.1%", "50.0%", "99.9%", "100%"]);
    }
}
