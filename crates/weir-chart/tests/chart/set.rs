//! `--set` and its kin, against `helm`.

use weir_chart::{RenderOptions, SetKind, Values};

use crate::support::app;

#[test]
fn flags_set_what_they_set_for_helm() {
    let tree = app(&[(
        "templates/a.yaml",
        r#"a: {{ printf "%#v" .Values | toJson }}"#,
    )])
    .with("text", "from a file\n");
    let read = |path: &str| {
        (path == "text")
            .then(|| "from a file\n".to_owned())
            .ok_or_else(|| "absent".to_owned())
    };
    for (flag, kind, texts) in [
        (
            "--set",
            SetKind::Typed,
            &[
                "a=1,b=TRUE,c=007,d=1.5,e=-3,f=+4,g=0,h=null,i=,j=x=y,k=99999999999999999999,",
                r"a\.b.c=x\,y,l={1,b,},m={},n[2].o=1,n[0][1]=2,n[2].p={x}q=",
                "a.b=1,a=2,=3,.x=4,c[0]=1,c[0].d=2,e[1].f=",
                "a.b[0]",
                "a",
                "a=1,,b=2",
                "a=1,a.b=2",
                "a[-1]=1",
                "a[65537]=1",
                "a[0]b=1",
                "a={1",
                "a.=1",
            ][..],
        ),
        ("--set-string", SetKind::Text, &["a=1,b={true,null}"]),
        (
            "--set-json",
            SetKind::Json,
            &[
                r#"a={"b":[1,null]} , c[1]="x,y",d=,e=2"#,
                r#" {"a": {"b": 1}}"#,
                "a=x",
            ],
        ),
        ("--set-literal", SetKind::Literal, &[r"a,b.c[0]={x\,y},z=1"]),
        (
            "--set-file",
            SetKind::File(&read),
            &["a=text,b={text}", "a=absent"],
        ),
    ] {
        for text in texts {
            let mut values = Values::default();
            let ours = values.set(text, kind).map(|()| {
                tree.printed(&RenderOptions {
                    values,
                    ..RenderOptions::default()
                })
                .unwrap()
            });
            assert_eq!(
                ours.ok(),
                tree.printed_by_helm(&[flag, text]).ok(),
                "{flag} {text}"
            );
        }
    }
}
