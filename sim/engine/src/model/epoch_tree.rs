//! A map from every agent of a whole GPU to an epoch.
//!
//! Its nodes are shared, so copying one is a reference count, and joining two visits only the parts
//! in which they differ. Lanes that learned the same things hold one tree.

use std::rc::Rc;

use super::pedigree::Pedigree;
use crate::agent::AgentId;

const LEAF_BITS: u32 = 5;
const BRANCH_BITS: u32 = 4;

type Link = Option<Rc<Node>>;
type Children = [Link; 1 << BRANCH_BITS];
type Epochs = [u32; 1 << LEAF_BITS];

enum Node {
    Leaf(Epochs),
    Branch(Children, Pedigree),
}

impl Clone for Node {
    fn clone(&self) -> Self {
        match self {
            Self::Leaf(epochs) => Self::Leaf(*epochs),
            Self::Branch(children, pedigree) => {
                Self::Branch(children.clone(), pedigree.successor())
            }
        }
    }
}

/// For each agent, the latest of its epochs that is known. 0 is none.
#[derive(Clone, Default)]
pub(crate) struct EpochTree {
    root: Link,
    /// How many levels of branches lie above the leaves.
    height: u32,
}

fn child_index(agent: AgentId, height: u32) -> usize {
    (agent >> (LEAF_BITS + BRANCH_BITS * (height - 1))) as usize % (1 << BRANCH_BITS)
}

fn leaf_index(agent: AgentId) -> usize {
    agent as usize % (1 << LEAF_BITS)
}

impl EpochTree {
    fn covers(&self, agent: AgentId) -> bool {
        u64::from(agent) >> (LEAF_BITS + BRANCH_BITS * self.height) == 0
    }

    pub(crate) fn get(&self, agent: AgentId) -> u32 {
        let (mut node, mut height) =
            (self.root.as_deref().filter(|_| self.covers(agent)), self.height);
        loop {
            match node {
                None => return 0,
                Some(Node::Leaf(epochs)) => return epochs[leaf_index(agent)],
                Some(Node::Branch(children, _)) => {
                    node = children[child_index(agent, height)].as_deref()
                }
            }
            height -= 1;
        }
    }

    fn grow(&mut self) {
        if let Some(root) = self.root.take() {
            let mut children = Children::default();
            children[0] = Some(root);
            self.root = Some(Rc::new(Node::Branch(children, Pedigree::founding())));
        }
        self.height += 1;
    }

    pub(crate) fn raise(&mut self, agent: AgentId, epoch: u32) {
        let known = &mut self.leaf_of(agent)[leaf_index(agent)];
        *known = epoch.max(*known);
    }

    /// Neighbours are cheaper in a row.
    #[inline]
    pub(crate) fn raise_all(&mut self, mut stamps: impl Iterator<Item = (AgentId, u32)>) {
        let mut next = stamps.next();
        while let Some((first, _)) = next {
            let leaf = self.leaf_of(first);
            while let Some((agent, epoch)) =
                next.filter(|it| it.0 >> LEAF_BITS == first >> LEAF_BITS)
            {
                leaf[leaf_index(agent)] = epoch.max(leaf[leaf_index(agent)]);
                next = stamps.next();
            }
        }
    }

    fn leaf_of(&mut self, agent: AgentId) -> &mut Epochs {
        while !self.covers(agent) {
            self.grow();
        }
        let (mut link, mut height) = (&mut self.root, self.height);
        loop {
            let node = link.get_or_insert_with(|| match height {
                0 => Rc::new(Node::Leaf([0; _])),
                _ => Rc::new(Node::Branch(Children::default(), Pedigree::founding())),
            });
            match Rc::make_mut(node) {
                Node::Leaf(epochs) => return epochs,
                Node::Branch(children, pedigree) => {
                    *pedigree = pedigree.successor();
                    link = &mut children[child_index(agent, height)];
                }
            }
            height -= 1;
        }
    }

    /// Whether both have the very same root. Equal trees need not.
    #[inline(always)]
    pub(crate) fn is_same_tree(&self, other: &Self) -> bool {
        is_same(&self.root, &other.root)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    pub(crate) fn join(&mut self, other: &Self) {
        if other.is_empty() || self.is_same_tree(other) {
            return;
        }
        while self.height < other.height {
            self.grow();
        }
        if other.height == self.height {
            return join_into(&mut self.root, &other.root);
        }
        let mut other = other.clone();
        while other.height < self.height {
            other.grow();
        }
        join_into(&mut self.root, &other.root);
    }
}

#[inline(always)]
fn is_same(one: &Link, other: &Link) -> bool {
    one.as_ref().map(Rc::as_ptr) == other.as_ref().map(Rc::as_ptr)
}

/// The children in which `theirs` may have something new.
#[inline]
fn differences(ours: &Children, theirs: &Children) -> impl Iterator<Item = usize> + use<> {
    let differs = |child: usize| theirs[child].is_some() & !is_same(&ours[child], &theirs[child]);
    let mut left =
        (0..ours.len()).fold(0u32, |all, child| all | u32::from(differs(child)) << child);
    std::iter::from_fn(move || {
        let child = (left != 0).then(|| left.trailing_zeros())?;
        left &= left - 1;
        Some(child as usize)
    })
}

fn are_same(ours: &Children, theirs: &Children) -> bool {
    ours.iter().zip(theirs).all(|(ours, theirs)| is_same(ours, theirs))
}

/// Changes in place the nodes that no other tree has. One that comes to equal theirs gives way to it,
/// which keeps trees shared.
fn join_into(ours: &mut Link, theirs: &Link) {
    let Some(theirs) = theirs else { return };
    let Some(own) = ours else { return *ours = Some(theirs.clone()) };
    let replacement = match (Rc::get_mut(own), &**theirs) {
        (Some(Node::Branch(_, pedigree)), Node::Branch(_, other)) if other.includes(pedigree) => {
            Some(theirs.clone())
        }
        (Some(Node::Branch(_, pedigree)), Node::Branch(_, other)) if pedigree.includes(other) => {
            None
        }
        (Some(Node::Branch(own, pedigree)), Node::Branch(others, other)) => {
            differences(own, others).for_each(|child| join_into(&mut own[child], &others[child]));
            *pedigree = pedigree.successor();
            pedigree.note_inclusion(other);
            are_same(own, others).then(|| theirs.clone())
        }
        (Some(Node::Leaf(own)), Node::Leaf(others)) => {
            *own = later_of(own, others);
            (own == others).then(|| theirs.clone())
        }
        _ => joined(own, theirs),
    };
    if replacement.is_some() {
        *ours = replacement;
    }
}

#[inline]
fn later_of(ours: &Epochs, theirs: &Epochs) -> Epochs {
    let mut later = *ours;
    later.iter_mut().zip(theirs).for_each(|(own, &other)| *own = other.max(*own));
    later
}

/// The node that a join comes to, unless that is ours.
fn joined(ours: &Node, theirs: &Rc<Node>) -> Link {
    match (ours, &**theirs) {
        (Node::Leaf(ours), Node::Leaf(others)) => {
            let any = |is: fn(&u32, &u32) -> bool| {
                ours.iter().zip(others).fold(false, |any, (a, b)| any | is(a, b))
            };
            match (any(u32::gt), any(u32::lt)) {
                (false, _) => Some(theirs.clone()),
                (true, false) => None,
                (true, true) => Some(Rc::new(Node::Leaf(later_of(ours, others)))),
            }
        }
        (Node::Branch(_, pedigree), Node::Branch(_, other)) if other.includes(pedigree) => {
            Some(theirs.clone())
        }
        (Node::Branch(_, pedigree), Node::Branch(_, other)) if pedigree.includes(other) => None,
        (Node::Branch(ours, pedigree), Node::Branch(others, other)) => {
            let mut changed = Children::default();
            let mut has_changed = false;
            for child in differences(ours, others) {
                changed[child] = match (&ours[child], &others[child]) {
                    (Some(own), Some(other)) => joined(own, other),
                    (_, other) => other.clone(),
                };
                has_changed |= changed[child].is_some();
            }
            let outcome = |child: usize| {
                if changed[child].is_some() { &changed[child] } else { &ours[child] }
            };
            if (0..ours.len()).all(|child| is_same(outcome(child), &others[child])) {
                other.note_inclusion(pedigree);
                return Some(theirs.clone());
            }
            if !has_changed {
                pedigree.note_inclusion(other);
                return None;
            }
            let kept = changed.iter_mut().zip(ours).filter(|(new, _)| new.is_none());
            kept.for_each(|(new, own)| new.clone_from(own));
            Some(Rc::new(Node::Branch(changed, Pedigree::of_union(pedigree, other))))
        }
        _ => unreachable!("joined trees have the same height"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    const AGENTS: [AgentId; 9] = [0, 1, 31, 32, 511, 512, 9000, 270_335, u32::MAX];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn trees_behave_as_maps(
            operations in prop::collection::vec((0..4usize, 0..8usize, 0..AGENTS.len(), 1..40u32), 0..120),
        ) {
            let mut trees: [EpochTree; 4] = Default::default();
            let mut maps: [BTreeMap<AgentId, u32>; 4] = Default::default();
            for (target, source, agent, epoch) in operations {
                let learned = match trees.get(source).cloned() {
                    Some(other) => {
                        trees[target].join(&other);
                        maps[source].clone()
                    }
                    None => {
                        trees[target].raise(AGENTS[agent], epoch);
                        [(AGENTS[agent], epoch)].into()
                    }
                };
                for (agent, epoch) in learned {
                    let known = maps[target].entry(agent).or_default();
                    *known = epoch.max(*known);
                }
            }
            for (tree, map) in trees.iter().zip(maps) {
                for agent in AGENTS {
                    prop_assert_eq!(tree.get(agent), map.get(&agent).copied().unwrap_or(0));
                }
            }
        }
    }
}
