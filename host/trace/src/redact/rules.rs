//! The rule set. A rule runs only on text that holds one of its keywords, and is compiled on first use.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use super::values;

pub struct Rule {
    pub name: &'static str,
    /// Matched in any letter case.
    keywords: &'static [&'static str],
    /// The secret is the first group that matched, or else the whole match.
    pattern: &'static str,
    /// Receives the text from the start of the match up to the secret, and the secret.
    accepts: fn(&str, &str) -> bool,
}

/// A key that its issuer marks with a prefix.
const fn prefixed_rule(name: &'static str, keywords: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { name, keywords, pattern, accepts: |_, key| !values::is_masked(key) }
}

/// A key whose prefix also starts ordinary words, so the rest must look random.
const fn random_rule(name: &'static str, keywords: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { name, keywords, pattern, accepts: |_, key| values::is_random(key) }
}

/// A context in which any value is a password.
const fn password_rule(name: &'static str, keywords: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { name, keywords, pattern, accepts: |_, value| !values::is_placeholder(value) }
}

/// Appends a pattern for a quoted value or a bare word to `$before`.
macro_rules! with_value {
    ($before:literal) => {
        concat!($before, r#"(?:"{1,2}([^"\n]{3,256})"|'([^'\n]{3,256})'|([^\s"'`,;&|<>]{3,}))"#)
    };
}

#[rustfmt::skip]
const RULES: &[Rule] = &[
    prefixed_rule("private-key", &["private key"],
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:[^-]|-[^-]){40,}?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|(?:[\s\d|]*[A-Za-z0-9+/=]{16,})+)"),
    prefixed_rule("private-key-tail", &["private key"],
        r"(?:[A-Za-z0-9+/]{60,}\s+)+[A-Za-z0-9+/=]*\s*-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"),
    prefixed_rule("putty-key", &["private-lines"], r"Private-Lines: \d+\s+((?:[A-Za-z0-9+/=]{16,}\s*)+)"),
    prefixed_rule("encoded-private-key", &["ls0tls1crudjti"], r"LS0tLS1CRUdJTi(?:BSU0EgUFJJVkFUR|BQUklWQVRF|BFQyBQUklWQVRF|BPUEVOU1NI)[A-Za-z0-9+/=]{40,}"),
    prefixed_rule("age-key", &["age-secret-key-"], r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    prefixed_rule("json-web-token", &["eyj"], r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),

    prefixed_rule("anthropic", &["sk-ant-"], r"\bsk-ant-[\w-]{20,}"),
    prefixed_rule("openai", &["sk-"], r"\bsk-(?:(?:proj|svcacct|admin|or-v1|lf)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    random_rule("model-provider", &["sk-"], r"\bc?sk-[\w-]{16,}"),
    prefixed_rule("nvidia", &["nvapi-"], r"\bnvapi-[\w-]{20,}"),
    prefixed_rule("hugging-face", &["hf_", "api_org_"], r"\b(?:hf|api_org)_[A-Za-z0-9]{30,}"),
    prefixed_rule("groq", &["gsk_"], r"\bgsk_[A-Za-z0-9]{20,}"),
    prefixed_rule("xai", &["xai-"], r"\bxai-[A-Za-z0-9]{30,}"),
    prefixed_rule("perplexity", &["pplx-"], r"\bpplx-[A-Za-z0-9]{30,}"),
    prefixed_rule("replicate", &["r8_"], r"\br8_[A-Za-z0-9]{30,}"),
    random_rule("fireworks", &["fw_"], r"\bfw_[A-Za-z0-9]{22,}"),
    prefixed_rule("together", &["tgp_v1_"], r"\btgp_v1_[\w-]{30,}"),
    prefixed_rule("langsmith", &["lsv2_"], r"\blsv2_(?:pt|sk)_\w{30,}"),
    prefixed_rule("pinecone", &["pcsk_"], r"\bpcsk_\w{30,}"),
    random_rule("tavily", &["tvly-"], r"\btvly-[\w-]{20,}"),

    prefixed_rule("aws-key-id", &["akia", "asia", "abia", "acca"], r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"),
    random_rule("aws-secret-beside-its-id", &["akia"], r#"\bAKIA[A-Z0-9]{16}[\s,:"']+([A-Za-z0-9+/]{40})(?:[^\w+/]|$)"#),
    prefixed_rule("aws-bedrock", &["absk"], r"\bABSK[A-Za-z0-9+/]{100,}=*"),
    prefixed_rule("google-api", &["aiza"], r"\bAIza[\w-]{30,}"),
    prefixed_rule("google-oauth", &["ya29.", "gocspx-", "1//0"], r"\b(?:ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}|1//0[\w-]{40,})"),
    prefixed_rule("azure-client-secret", &["q~"], r"\b[\w~.]{3}\dQ~[\w~.-]{31,34}"),
    prefixed_rule("digitalocean", &["_v1_"], r"\bdo[opr]_v1_[a-f0-9]{64}"),
    prefixed_rule("alibaba", &["ltai"], r"\bLTAI[A-Za-z0-9]{16,20}\b"),
    prefixed_rule("fly", &["fo1_", "fm2_"], r"\b(?:fo1_[\w-]{43}|fm2_[A-Za-z0-9+/]{100,}=*)"),
    prefixed_rule("heroku", &["hrku-"], r"\bHRKU-[\w-]{30,}"),
    prefixed_rule("netlify", &["nfp_"], r"\bnfp_[A-Za-z0-9]{36,}"),
    prefixed_rule("supabase", &["sbp_", "sb_secret_"], r"\b(?:sbp_[a-f0-9]{40}|sb_secret_[\w-]{20,})"),
    prefixed_rule("planetscale", &["pscale_"], r"\bpscale_(?:tkn|pw|oauth)_[\w.=-]{30,}"),
    prefixed_rule("databricks", &["dapi"], r"\bdapi[a-f0-9]{32}(?:-\d)?"),
    prefixed_rule("vault", &["hvs.", "hvb."], r"\bhv[sb]\.[\w-]{24,}"),
    prefixed_rule("terraform", &[".atlasv1."], r"\b[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}"),
    prefixed_rule("pulumi", &["pul-"], r"\bpul-[a-f0-9]{40}"),
    prefixed_rule("doppler", &["dp."], r"\bdp\.(?:pt|st|sa|ct)\.[\w.]{40,}"),
    prefixed_rule("1password", &["ops_eyj"], r"\bops_eyJ[\w+/=-]{100,}"),
    prefixed_rule("tailscale", &["tskey-"], r"\btskey-[a-z]+-[\w-]{20,}"),

    prefixed_rule("github", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,})"),
    prefixed_rule("gitlab", &["glpat-", "glptt-", "gldt-", "glrt-", "glcbt-", "gloas-"], r"\bgl(?:pat|ptt|dt|rt|cbt|oas)-[\w-]{20,}(?:\.\w+)*"),
    prefixed_rule("atlassian", &["atatt3", "atbb"], r"\b(?:ATATT3[\w=-]{40,}|ATBB[A-Za-z0-9]{28,})"),
    prefixed_rule("npm", &["npm_"], r"\bnpm_[A-Za-z0-9]{30,}"),
    prefixed_rule("pypi", &["pypi-age"], r"\bpypi-AgE[\w-]{30,}"),
    prefixed_rule("rubygems", &["rubygems_"], r"\brubygems_[a-f0-9]{48}"),
    prefixed_rule("docker", &["dckr_"], r"\bdckr_[op]at_[\w-]{20,}"),
    prefixed_rule("artifactory", &["akcp"], r"\bAKCp[A-Za-z0-9]{60,}"),
    prefixed_rule("sonarqube", &["squ_", "sqp_", "sqa_"], r"\bsq[upa]_[a-f0-9]{40}"),
    prefixed_rule("postman", &["pmak-"], r"\bPMAK-[a-f0-9]{24}-[a-f0-9]{34}"),
    prefixed_rule("sentry", &["sntry"], r"\bsntry[su]_[\w+/=]{40,}"),
    prefixed_rule("grafana", &["glsa_", "glc_"], r"\b(?:glsa_\w{32,}|glc_[A-Za-z0-9+/]{32,}=*)"),
    prefixed_rule("new-relic", &["nrak-"], r"\bNRAK-[A-Z0-9]{27}"),

    prefixed_rule("slack", &["xox", "xapp-"], r"\b(?:xox[abeprsocd]|xapp)-\d[A-Za-z0-9-]{10,}"),
    prefixed_rule("slack-webhook", &["hooks.slack.com"], r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{30,})"),
    prefixed_rule("discord-webhook", &["/api/webhooks/"], r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})"),
    prefixed_rule("telegram", &[":aa"], r"(?:\b|bot)(\d{8,10}:AA[\w-]{30,})"),
    prefixed_rule("stripe", &["k_live_", "k_test_", "whsec_"], r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    prefixed_rule("square", &["sq0"], r"\bsq0(?:atp|csp)-[\w-]{22,}"),
    prefixed_rule("shopify", &["shpat_", "shpca_", "shppa_", "shpss_"], r"\bshp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),
    prefixed_rule("sendgrid", &["sg."], r"\bSG\.[\w-]{20,}\.[\w-]{30,}"),
    prefixed_rule("mailchimp", &["-us"], r"\b[a-f0-9]{32}-us\d{1,2}\b"),
    prefixed_rule("brevo", &["xkeysib-"], r"\bxkeysib-[\w-]{64,}"),
    prefixed_rule("twilio", &["sk"], r"\bSK[a-f0-9]{32}\b"),
    prefixed_rule("linear", &["lin_api_"], r"\blin_api_[A-Za-z0-9]{40}"),
    prefixed_rule("notion", &["ntn_", "secret_"], r"\b(?:ntn_[A-Za-z0-9]{40,}|secret_[A-Za-z0-9]{43}\b)"),
    prefixed_rule("figma", &["figd_"], r"\bfigd_[\w-]{38,}"),

    password_rule("url-password", &["://"], r#"://[^\s/:@"']*:([^\s/"']+)@[\w\[]"#),
    random_rule("url-token", &["://"], r"://([\w-]{20,})@\w"),
    random_rule("url-signature", &["sig=", "signature=", "?key=", "&key="], r"(?i)[?&](?:sig|(?:x-[a-z]+-)?signature|key)=([\w%+/=-]{20,})"),
    password_rule("password-flag", &["-pass"], with_value!(r"\s(?:--(?:[a-z]+-)*pass(?:word|wd|phrase)?|-password)[= ]")),
    password_rule("database-flag", &["mysql", "mariadb"], with_value!(r"\b(?:mysql|mariadb)[a-z-]* (?:[^\n|;&]* )?-p")),
    password_rule("login-flag", &["sshpass", "docker login", "podman login", "redis-cli", "mongo", "sqlcmd", "zip "],
        with_value!(r"\b(?:sshpass -p ?|(?:docker login|podman login|mongo[a-z]*) (?:[^\n|;&]* )?-p |redis-cli (?:[^\n|;&]* )?-a |(?:sqlcmd|(?:un)?zip) (?:[^\n|;&]* )?-P )")),
    password_rule("curl-user", &["curl"], r#"\bcurl\b(?:[^\n|;]|\\\n)*?\s(?:-u ?|--user[ =])["']{0,2}[^\s:"']*:([^\s"']+)"#),
    password_rule("sql-password", &["identified by", "password '"], r"(?i)\b(?:identified by|(?:with|encrypted|login) password) '([^'\n]+)'"),
    password_rule("netrc", &["machine "], r"\bmachine \S+\s+login \S+\s+password (\S+)"),
    password_rule("xml-password", &["password>"], r"(?i)<[\w:]*password>([^<\s]{4,})</"),
    Rule { name: "authorization", keywords: &["authorization", "bearer ", "\"auth"], accepts: |_, value| values::is_token(value),
        pattern: r#"(?i)(?:authorization["']{0,2}\s*[:=]\s*["']{0,2}(?:(?:basic|bearer|token|bot|apikey) +)?|\bbearer +|"auth"{1,2}: *"{1,2})([\w.~+/-]{8,}=*)"# },
    random_rule("cookie", &["cookie:"], r#"(?i)\bcookie: *([\w.-]+=[^\n"']{16,})"#),
    Rule { name: "password", keywords: &["pass", "pwd"], accepts: values::is_assigned_password,
        pattern: with_value!(r#"(?i)(?:password|passwd|passphrase|[_.-]pass|[_;]pwd)["']{0,2}[ \t]*(?::=|=>|[:=])[ \t]*"#) },
    Rule { name: "password-in-words", keywords: &["password is"], accepts: |_, value| values::is_token(value),
        pattern: r#"(?i)\bpassword is:? ["'`]?([^\s"'`]*[^\s"'`.,])"# },
    Rule { name: "named-secret", keywords: &["secret", "token", "key", "credential", "_auth"], accepts: values::is_assigned_token,
        pattern: with_value!(r#"(?i)(?:[\w-]{0,24}(?:secret|token|credentials?|_auth|(?:api|access|account|secret|private|signing|encryption|master|auth|app|license|subscription|client|service)[_ -]?key(?:_base)?)["']{0,2}[ \t]*(?::=|=>|[:=])[ \t]*|(?-i:[A-Z]_KEY)=|--(?:[a-z]+-)*(?:token|secret|api-?key|access-key) |aws_secret_access_key )"#) },
];

static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

/// An automaton for all keywords, and the index of each keyword's rule.
static KEYWORDS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let rules = RULES.iter().enumerate();
    let pairs = rules.flat_map(|(index, rule)| rule.keywords.iter().map(move |word| (*word, index)));
    let (words, rule_indexes): (Vec<_>, Vec<_>) = pairs.unzip();
    (AhoCorasick::builder().ascii_case_insensitive(true).build(words).expect("short keywords"), rule_indexes)
});

fn get_regex(rule: usize) -> &'static Regex {
    COMPILED[rule].get_or_init(|| {
        RegexBuilder::new(RULES[rule].pattern).unicode(false).build().expect("a test compiles every rule")
    })
}

/// Returns every match of every rule. Matches may overlap.
pub fn find_matches(text: &str) -> Vec<(&'static str, Range<usize>)> {
    let (keywords, rule_indexes) = &*KEYWORDS;
    let mut is_enabled = [false; RULES.len()];
    for keyword in keywords.find_overlapping_iter(text) {
        is_enabled[rule_indexes[keyword.pattern().as_usize()]] = true;
    }
    let mut matches = Vec::new();
    for (index, rule) in RULES.iter().enumerate().filter(|(index, _)| is_enabled[*index]) {
        for groups in get_regex(index).captures_iter(text.as_bytes()) {
            let whole = groups.get_match();
            let secret = groups.iter().skip(1).flatten().next().unwrap_or(whole).range();
            let secret = secret.start..secret.start + trim_closing_brackets(&text[secret]).len();
            if (rule.accepts)(&text[whole.start()..secret.start], &text[secret.clone()]) {
                matches.push((rule.name, secret));
            }
        }
    }
    matches
}

/// An unquoted value may include the bracket that closes an enclosing call or object.
fn trim_closing_brackets(value: &str) -> &str {
    if value.contains(['(', '{', '[']) { value } else { value.trim_end_matches([')', '}', ']', '\\']) }
}

#[test]
fn every_rule_compiles_and_needs_text_to_match() {
    for (index, rule) in RULES.iter().enumerate() {
        assert!(!get_regex(index).is_match(b""), "{}", rule.name);
    }
}
