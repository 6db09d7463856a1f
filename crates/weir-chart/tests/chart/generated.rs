//! Seeded templates and values, against `helm`. `WEIR_SEED` and `WEIR_CASES` give other ones.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::language::VALUES;
use crate::support::{Tree, app, chart_file};

/// How many refusals are checked with `helm`, of each hundred snippets. Each costs a run of it.
const REFUSALS_IN_100: usize = 2;

fn setting(name: &str, otherwise: usize) -> usize {
    std::env::var(name).map_or(otherwise, |text| text.parse().unwrap())
}

struct Dice(Rng);

impl Dice {
    fn new() -> Self {
        Self(Rng::with_seed(setting("WEIR_SEED", 1) as u64))
    }

    /// One of the choices, which have `¦` between them.
    fn pick(&mut self, choices: &str) -> String {
        let choices: Vec<_> = choices.split('¦').collect();
        choices[self.0.usize(..choices.len())].to_owned()
    }

    fn several(
        &mut self,
        most: usize,
        separator: &str,
        mut make: impl FnMut(&mut Self) -> String,
    ) -> String {
        (0..self.0.usize(..=most))
            .map(|_| make(self))
            .collect::<Vec<_>>()
            .join(separator)
    }

    fn number(&mut self) -> String {
        match self.0.u8(..4) {
            0 => self.0.i32(-3..12).to_string(),
            1 => format!("{}.{}", self.0.i32(-1000..1000), self.0.u32(..1000)),
            2 => format!("{}e{}", self.0.i32(-999..9999), self.0.i32(-12..24)),
            _ => self.pick("0¦0.0¦1000000¦999999.0¦0.1¦2.5¦255¦9223372036854775807¦-9223372036854775808¦1e21¦0.0001"),
        }
    }

    fn text(&mut self) -> String {
        const PARTS: &str = "a¦B¦word¦ ¦ ¦  ¦\n¦\n¦\t¦\r¦: ¦:¦#¦ #¦-¦- ¦_¦'¦\"¦\\¦é¦😀¦0¦1¦10¦.¦e3¦0x¦y¦no¦null¦~¦*¦&¦!¦|¦>¦%¦@¦`¦{¦]¦,¦?¦=¦<<¦---¦\
            2001-01-01¦1:30¦/¦\u{a0}¦\u{1}¦some longer words that fill up a line ¦an-unbroken-run-of-characters-without-any-space";
        let most = if self.0.bool() { 2 } else { 9 };
        self.several(most, "", |it| it.pick(PARTS))
    }

    fn string(&mut self) -> String {
        Json::from(self.text()).to_string()
    }

    fn atom(&mut self) -> String {
        match self.0.u8(..4) {
            0 => self.number(),
            1 => self.string(),
            2 => self.pick(r#"nil¦true¦false¦""¦"12"¦"1.5"¦"010"¦(list)¦(dict)¦(concat)¦(add 1 2)¦(until 2)¦(splitList "," "a,b")¦(.Values.no)"#),
            _ => ".Values.".to_owned() + &self.pick("s¦empty¦zero¦one¦big¦half¦t¦f¦lines¦list¦words¦none¦map¦other¦no¦map.b"),
        }
    }

    fn data(&mut self, depth: usize) -> String {
        match self.0.u8(..4) {
            0 if depth > 0 => format!("(list {})", self.several(3, " ", |it| it.data(depth - 1))),
            1 if depth > 0 => format!(
                "(dict {})",
                self.several(2, " ", |it| format!(
                    "{} {}",
                    it.string(),
                    it.data(depth - 1)
                ))
            ),
            2 => self.string(),
            _ => self.atom(),
        }
    }

    /// Of few keys, so that two such maps overlap.
    fn map(&mut self, depth: usize) -> String {
        let entries = self.several(3, " ", |it| {
            let value = if depth > 0 && it.0.bool() {
                it.map(depth - 1)
            } else {
                it.pick(r#"nil¦0¦1¦""¦"s"¦false¦true¦(list)¦(list 1)"#)
            };
            format!("{} {value}", it.pick(r#""a"¦"b"¦"c""#))
        });
        format!("(dict {entries})")
    }

    /// Each letter of a signature is an argument: any, a string, a small number, a list or a map.
    fn call(&mut self, depth: usize) -> String {
        const SIGNATURES: &str = "add aa¦sub aa¦mul aa¦div aa¦mod aa¦max aa¦minf aa¦addf aa¦subf aa¦mulf aa¦divf aa¦round an¦floor a¦ceil a¦\
            int a¦int64 a¦float64 a¦toString a¦toDecimal a¦atoi s¦quote aa¦squote a¦cat aa¦print aaa¦default aa¦coalesce aa¦empty a¦and aa¦or aa¦\
            not a¦eq aa¦ne aa¦lt aa¦ge aa¦deepEqual aa¦kindOf a¦typeOf a¦len a¦index aa¦toJson a¦toYaml a¦toToml m¦join sa¦toStrings a¦sortAlpha a¦\
            first l¦rest l¦uniq l¦compact l¦has al¦without la¦append la¦concat ll¦slice lnn¦chunk nl¦hasKey ms¦get ms¦set msa¦omit ms¦trim s¦\
            trimAll ss¦title s¦upper s¦untitle s¦swapcase s¦snakecase s¦kebabcase s¦camelcase s¦nospace s¦initials s¦trunc ns¦substr nns¦abbrev ns¦\
            abbrevboth nns¦wrap ns¦wrapWith nss¦indent ns¦replace sss¦splitList ss¦splitn sns¦b64dec s¦clean s¦dir s¦urlquery a¦urlParse s¦js a¦html a¦\
            regexMatch ss¦regexSplit ssn¦regexReplaceAll sss¦seq nnn¦untilStep nnn¦durationRound s";
        let signature = self.pick(SIGNATURES);
        let (name, kinds) = signature.split_once(' ').unwrap();
        let arguments =
            kinds
                .chars()
                .map(|kind| match if self.0.u8(..30) == 0 { 'a' } else { kind } {
                    's' => self.string(),
                    // An `indent` or a `seq` takes no larger one.
                    _ if kind == 'n' => self.0.i32(-2..12).to_string(),
                    'l' => format!("(list {})", self.several(4, " ", Self::atom)),
                    'm' => self.map(2),
                    _ if depth > 0 && self.0.u8(..3) == 0 => self.call(depth - 1),
                    _ => self.atom(),
                });
        format!("({name} {})", arguments.collect::<Vec<_>>().join(" "))
    }

    fn verb(&mut self) -> String {
        let flags = self.several(2, "", |it| it.pick("+¦-¦#¦ ¦0"));
        let parts = [
            self.pick("¦¦¦¦¦[1]¦[2]"),
            self.pick("¦¦3¦12¦*"),
            self.pick("¦¦¦.¦.0¦.2¦.9"),
        ];
        format!(
            "%{flags}{}{}",
            parts.concat(),
            self.pick("v¦v¦v¦d¦d¦s¦s¦q¦f¦f¦g¦e¦G¦t¦T¦o¦c¦U¦z¦%")
        )
    }

    fn block(&mut self, depth: usize) -> String {
        self.several(4, "", |it| {
            let action = |it: &mut Self, inside: &str| {
                format!(
                    "{}{inside}{}",
                    it.pick("{{¦{{ ¦{{- ¦{{-\n"),
                    it.pick("}}¦ }}¦ -}}¦\t -}}")
                )
            };
            let inside = match it.0.u8(..5) {
                0 | 1 => return it.pick(" ¦\n¦\r\n¦\t¦a¦ b ¦\u{a0}¦}}¦-"),
                2 if depth > 0 => it.pick("if .¦if 0¦with 1¦with $v := 0¦range 2¦range list"),
                _ => {
                    let inside = it.pick("1¦-1¦\" \"¦/* c */¦$v := 2¦$.Values.no¦kindOf .");
                    return action(it, &inside);
                }
            };
            let otherwise = if it.0.bool() {
                action(it, "else") + &it.block(depth - 1)
            } else {
                String::new()
            };
            action(it, &inside) + &it.block(depth - 1) + &otherwise + &action(it, "end")
        })
    }

    /// Values that the charts of one tree all speak of.
    fn values(&mut self, depth: usize) -> Json {
        let mut fields = serde_json::Map::new();
        for _ in 0..self.0.usize(..=4) {
            let key = self.pick("a¦a¦b¦global¦global¦sub¦sub¦deep¦on");
            let is_table = key.len() > 2 || self.0.bool() && key != "on";
            let value = match self.0.u8(..8) {
                0 if key.len() < 3 => Json::Null,
                _ if is_table && depth > 0 => self.values(depth - 1),
                _ if key.len() > 2 => json!({}),
                _ if key == "on" => json!(self.0.u8(..3) > 0),
                _ => json!(self.0.u8(..)),
            };
            fields.insert(key, value);
        }
        fields.into()
    }
}

fn check(mut make: impl FnMut(&mut Dice) -> String) {
    let (mut dice, count) = (Dice::new(), setting("WEIR_CASES", 400));
    let snippets: Vec<_> = (0..count).map(|_| make(&mut dice)).collect();
    app(&[("values.yaml", VALUES)])
        .snippets_agree_with_helm(&snippets, count * REFUSALS_IN_100 / 100);
}

#[test]
fn numbers_nil_and_functions() {
    check(|dice| {
        format!(
            "{{{{ $r := {} }}}}{{{{ $r }}}} {{{{ typeOf $r }}}} {{{{ toJson $r }}}}",
            dice.call(2)
        )
    });
}

#[test]
fn printf() {
    check(|dice| {
        format!(
            r#"{{{{ printf "{}|" {} }}}}"#,
            dice.several(3, "|", Dice::verb),
            dice.several(3, " ", Dice::atom)
        )
    });
}

#[test]
fn yaml_and_json() {
    check(|dice| {
        let steps = dice.pick("toYaml¦toYaml¦toYamlPretty¦toPrettyJson¦toToml¦toYaml | fromYaml | toJson¦toJson | fromJson | toJson");
        let data = dice.data(3);
        // A key `<<` does not read back, and the error has other words than Helm's.
        let data = match steps.contains("fromYaml") {
            true => data.replace("<<", "<"),
            false => data,
        };
        format!(r#"{{{{ dict "key" {data} | {steps} }}}}"#)
    });
}

#[test]
fn merges() {
    check(|dice| {
        let (maps, merge) = (
            [dice.map(2), dice.map(2), dice.map(2)],
            dice.pick("merge¦mergeOverwrite"),
        );
        let [a, b, c] = &maps;
        format!(
            "{{{{ $b := {b} }}}}{{{{ $c := {c} }}}}{{{{ list ({merge} {a} $b $c) $b $c | toJson }}}}"
        )
    });
}

#[test]
fn white_space() {
    check(|dice| dice.block(2) + "|");
}

#[test]
fn coalescing() {
    let mut dice = Dice::new();
    for _ in 0..setting("WEIR_CASES", 400) / 20 {
        let mut tree = Tree::default();
        for (folder, name, child) in [
            ("app", "app", "sub"),
            ("app/charts/sub", "sub", "deep"),
            ("app/charts/sub/charts/deep", "deep", ""),
        ] {
            let imports = dice.pick("[]¦[]¦[{child: a, parent: b}]¦[{child: global, parent: .}]¦[{child: b, parent: a.b}]");
            let declared = format!(
                "dependencies: [{{name: {child}, version: 1.x, condition: '{child}.on,on', import-values: {imports}}}]"
            );
            let is_declared = !child.is_empty() && dice.0.u8(..4) > 0;
            tree = tree
                .with(
                    &format!("{folder}/Chart.yaml"),
                    chart_file(name, "1.0.0") + if is_declared { &declared } else { "" },
                )
                .with(&format!("{folder}/values.yaml"), dice.values(3).to_string())
                .with(
                    &format!("{folder}/templates/a.yaml"),
                    "values: {{ toJson .Values }}",
                );
        }
        tree.agrees_with_helm(&dice.values(3).to_string());
    }
}
