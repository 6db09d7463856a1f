//! The changes that are broken into, as data.

/// Each Kustomization with what its folder holds. `a=1` is a ConfigMap and its value, `role…=1` a
/// ClusterRole, which is applied a stage earlier, and `frozen=1` a ConfigMap that has to be
/// recreated to change. `once=1` is marked `IfNotPresent`, and `inside=1` is in the Namespace
/// `space=1`. `@b` is the Kustomization `b`, and `!` a typo. `~a=1` is held, and not in the folder.
pub(super) type Tree = &'static [(&'static str, &'static str)];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    /// weir starts, and finds the source at `after` and the Kustomizations.
    Install,
    /// The source goes from `before` to `after`.
    Commit,
    /// The Kustomizations are deleted together.
    Delete,
    /// This Kustomization is deleted, though its parent declares it.
    Replace(&'static str),
}

pub(super) struct Story {
    pub(super) name: &'static str,
    /// The Kustomizations that are not in Git, each with more of its spec.
    pub(super) roots: &'static [(&'static str, &'static str)],
    pub(super) change: Change,
    /// Whether events and the source's writes are broken too. They take one way in every story.
    pub(super) breaks_side_writes: bool,
    /// Whether `after` is also where a fresh install ends.
    pub(super) leaves_no_trace: bool,
    /// The writes that come more often if one task outruns another, each with how often it must.
    pub(super) optional: &'static [(&'static str, usize)],
    pub(super) before: Tree,
    pub(super) after: Tree,
    /// The next commit, which undoes a part of the change.
    pub(super) later: Tree,
    /// All that a clean run deletes on its way to `after`, in alphabetical order.
    pub(super) deletes: &'static str,
    /// The same, from there to `later`.
    pub(super) later_deletes: &'static str,
}

const APP: &[(&str, &str)] = &[("app", "")];

const MOVE: Story = Story {
    name: "move-from-dependency",
    roots: &[("old", ""), ("new", "dependsOn: [{name: old}]")],
    change: Change::Commit,
    breaks_side_writes: false,
    leaves_no_trace: true,
    optional: &[
        ("PATCH kustomizations/old/status", 2),
        ("PATCH kustomizations/new/status", 2),
    ],
    before: &[("old", "a=1 b=1 c=1"), ("new", "")],
    after: &[("old", ""), ("new", "a=1 b=2")],
    later: &[("old", "a=1"), ("new", "")],
    deletes: "c",
    later_deletes: "b",
};

pub(super) const STORIES: &[Story] = &[
    Story {
        name: "create",
        roots: APP,
        change: Change::Install,
        breaks_side_writes: true,
        leaves_no_trace: true,
        optional: &[("PATCH kustomizations/app/status", 3)],
        before: &[],
        after: &[("app", "role=1 a=1 b=1")],
        later: &[("app", "b=2")],
        deletes: "",
        later_deletes: "a role",
    },
    Story {
        name: "update",
        roots: APP,
        change: Change::Commit,
        breaks_side_writes: true,
        leaves_no_trace: true,
        optional: &[],
        before: &[("app", "role=1 a=1 b=1")],
        after: &[("app", "role=2 a=2 b=1 c=1")],
        later: &[("app", "role=1 a=1 b=1")],
        deletes: "",
        later_deletes: "c",
    },
    Story {
        name: "recreate",
        roots: &[("app", "force: true")],
        change: Change::Commit,
        breaks_side_writes: false,
        leaves_no_trace: true,
        optional: &[],
        before: &[("app", "frozen=1")],
        after: &[("app", "frozen=2")],
        later: &[("app", "frozen=1")],
        deletes: "frozen",
        later_deletes: "frozen",
    },
    Story {
        name: "prune",
        roots: APP,
        change: Change::Commit,
        breaks_side_writes: false,
        leaves_no_trace: true,
        optional: &[],
        before: &[("app", "role=1 a=1 b=1 c=1")],
        after: &[("app", "c=1")],
        later: &[("app", "a=1 c=1")],
        deletes: "a b role",
        later_deletes: "",
    },
    MOVE,
    Story {
        name: "move-to-dependency",
        roots: &[("new", ""), ("old", "dependsOn: [{name: new}]")],
        ..MOVE
    },
    Story {
        name: "rename",
        roots: &[("root", "")],
        change: Change::Commit,
        breaks_side_writes: false,
        leaves_no_trace: true,
        optional: &[
            ("PATCH kustomizations/old/status", 0),
            ("PATCH kustomizations/new/status", 2),
            ("PATCH kustomizations/root/status", 2),
        ],
        before: &[("root", "@old"), ("old", "a=1 b=1")],
        after: &[("root", "@new"), ("new", "a=1")],
        later: &[("root", "@next"), ("next", "a=1")],
        deletes: "b old",
        later_deletes: "new",
    },
    Story {
        name: "finalize",
        roots: &[("app", "dependsOn: [{name: infra}]"), ("infra", "")],
        change: Change::Delete,
        breaks_side_writes: false,
        leaves_no_trace: true,
        optional: &[("PATCH kustomizations/infra/status", 0)],
        before: &[("infra", "role=1 a=1"), ("app", "b=1")],
        after: &[],
        later: &[],
        deletes: "a b role",
        later_deletes: "",
    },
    Story {
        name: "handover",
        optional: &[
            ("PATCH kustomizations/old/status", 1),
            ("PATCH kustomizations/new/status", 2),
        ],
        leaves_no_trace: false,
        before: &[("old", "once=1"), ("new", "")],
        after: &[("old", ""), ("new", "once=1")],
        later: &[("old", ""), ("new", "")],
        deletes: "",
        later_deletes: "once",
        ..MOVE
    },
    Story {
        name: "broken-owner",
        optional: &[("PATCH kustomizations/new/status", 1)],
        leaves_no_trace: false,
        after: &[("old", "~a=1"), ("new", "a=1 !")],
        later: &[("old", ""), ("new", "a=1")],
        deletes: "b c",
        later_deletes: "",
        ..MOVE
    },
    Story {
        name: "namespace",
        roots: &[("infra", ""), ("app", "dependsOn: [{name: infra}]")],
        change: Change::Commit,
        breaks_side_writes: false,
        leaves_no_trace: false,
        optional: &[("PATCH kustomizations/app/status", 1)],
        before: &[("infra", "space=1 a=1"), ("app", "inside=1")],
        after: &[("infra", "~space=1"), ("app", "inside=1")],
        later: &[("infra", ""), ("app", "")],
        deletes: "a",
        later_deletes: "inside space",
    },
    Story {
        name: "succession",
        roots: &[("root", "")],
        change: Change::Replace("old"),
        breaks_side_writes: false,
        leaves_no_trace: true,
        optional: &[
            ("PATCH kustomizations/old/status", 1),
            ("PATCH kustomizations/root/status", 0),
            ("PATCH kustomizations/stand-in/status", 1),
        ],
        before: &[("root", "@old"), ("old", "a=1 b=1")],
        after: &[("root", "@old"), ("old", "a=1 b=1")],
        later: &[("root", "@old"), ("old", "a=1")],
        deletes: "stand-in",
        later_deletes: "b",
    },
];
