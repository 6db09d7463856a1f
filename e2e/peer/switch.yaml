# The releases that `make peer` hands back and forth. Most are there for their digests.
releases:
  shop:
    server-side: {test: {enable: true}, driftDetection: {mode: enabled}}
    client-side: {install: {serverSideApply: false}, waitStrategy: {name: legacy}}
    registry: {chartRef: {kind: OCIRepository, name: shop}, test: {enable: true}}
    patched:
      commonMetadata:
        labels: {team: shop, b: "", a10: "1", a2: "true"}
        annotations: {note: "<a & b>\u2028é\t\b\f\U0001F600"}
      postRenderers:
        - kustomize:
            images: [{name: web, newName: mirror/web, newTag: "2"}]
            patches:
              - target: {group: apps, version: v1, kind: Deployment, name: "p.*", labelSelector: "a!=b", annotationSelector: "!c"}
                patch: '[{"op": "add", "path": "/spec/template/metadata/annotations/x", "value": "<&>"}]'
              - patch: "apiVersion: v1\nkind: Secret\nmetadata:\n  name: patched\n  labels: {patched: 'yes'}\n"
        - kustomize: {images: [{name: other, digest: "sha256:abc"}]}
  plain:
    no-values: {}
    empty-fields: {values: {}, commonMetadata: {}, postRenderers: []}
    empty-parts:
      commonMetadata: {labels: {}}
      postRenderers: [{}, {kustomize: {}}, {kustomize: {patches: [], images: []}}]
    inline:
      values:
        numbers: [0, -1, 1.0, 0.5, 1000000, 12345678, 1000000.5, 0.0001, 0.00001, 1.0e-7, 9007199254740993,
          9223372036854775807, -9223372036854775808, 1.0e+19, 1.0e+20, 1.0e+21, 1.5e+300, 5.0e-324]
        empty: [null, {}, [], "", [[]], [{}], {a: null}]
        order: {b: 1, B: 2, a10: 3, a2: 4, "10": 5, "9": 6, _: 7, é: 8}
        nested: [[[a, {b: [c, "d\ne"]}]], {z: 1, a: {z: 1, a: [{z: 1, a: 2}]}}]
    referred:
      values: {merged: {inline: true, both: inline}}
      valuesFrom:
        - {kind: ConfigMap, name: values, valuesKey: yaml}
        - {kind: Secret, name: values, valuesKey: more}
        - {kind: Secret, name: absent, optional: true}
        - {kind: ConfigMap, name: values, valuesKey: absent, optional: true}
    pairs: {valuesFrom: [{kind: ConfigMap, name: values, valuesKey: pairs}]}
    targeted:
      valuesFrom:
        - {kind: ConfigMap, name: values, valuesKey: integer, targetPath: set.integer}
        - {kind: ConfigMap, name: values, valuesKey: decimal, targetPath: set.decimal}
        - {kind: ConfigMap, name: values, valuesKey: zero, targetPath: set.zero}
        - {kind: ConfigMap, name: values, valuesKey: quoted, targetPath: set.quoted}
        - {kind: ConfigMap, name: values, valuesKey: list, targetPath: set.list}
        - {kind: Secret, name: values, valuesKey: truth, targetPath: "set.sparse[2].a\\.b"}
        - {kind: Secret, name: values, valuesKey: commas, targetPath: set.commas}
        - {kind: Secret, name: values, valuesKey: commas, targetPath: set.literal, literal: true}
        - {kind: Secret, name: values, valuesKey: lines, targetPath: set.lines}

values:
  yaml: |
    base: &base {a: yes, b: Off, c: ~, d: 0o17, e: 017, f: 0x1F, g: 1_000, h: 1:30, i: 2024-01-02, j: 1e3, k: -0.0, l: 0b11}
    merged: {<<: *base, a: own, both: referred}
    keys: {1: one, 2.5: half, true: truth, n: letter}
    big: [12345678901234567890, 123456789012345678901234567890, .5, +1]
    tagged: [!!binary aGk=, !!str 1, !!float 1, 2001-12-14T21:59:43.10-05:00]
    folded: >+
      one
        two

  more: "merged: {b: null, secret: hunter2}\nkeys: []\n"
  integer: "12345678"
  decimal: "1.50"
  zero: "007"
  quoted: "'42'"
  list: "{a,1,null,TRUE}"
  truth: "False"
  commas: "a,set.other=b"
  lines: "first\nsecond\n"

fragments: ["", " ", "\n", "\t", "\r", a, "y", "null", "~", "0", "1", "08", "0x", "1e", "1_0", ".", ".inf", "-", "+", ":", ":30",
  "2024-01-02", " 3:04:05", "#", "'", "\"", "\\", "<", "<<", "=", "&", "*", "!", "%", "?", "|", "[", "{", ",", "`", "---", "...",
  é, "\x01", "\x7f", "\x85", "\xa0", "\u2028", "\ufeff", "\ufffd", "\U0001F600",
  "one two three four five six seven eight nine ten  eleven twelve thirteen fourteen"]
