//! A map from every agent of a whole GPU to an epoch.
//!
//! Its nodes are shared, so copying one is a reference count, and joining two visits only the parts
//! in which they differ. Lanes that learned the same things hold one tree.

use std::rc::Rc;

use crate::agent::AgentId;

const LEAF_BITS: u32 = 5;
const BRANCH_BITS: u32 = 4;

type Children = [Option<Rc<Node>>; 1 << BRANCH_BITS];

#[derive(Clone)]
enum Node {
    Leaf([u32; 1 << LEAF_BITS]),
    Branch(Children),
}

/// For each agent, the latest of its epochs that is known. 0 is none.
#[derive(Clone, Default)]
pub(crate) struct EpochTree {
    root: Option<Rc<Node>>,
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
                Some(Node::Branch(children)) => {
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
            self.root = Some(Rc::new(Node::Branch(children)));
        }
        self.height += 1;
    }

    pub(crate) fn raise(&mut self, agent: AgentId, epoch: u32) {
        let known = &mut self.leaf_of(agent)[leaf_index(agent)];
        *known = epoch.max(*known);
    }

    /// Knows everything that these agents ever do. Neighbours are cheaper in a row.
    pub(crate) fn complete(&mut self, agents: impl Iterator<Item = AgentId>) {
        let mut agents = agents.peekable();
        while let Some(&first) = agents.peek() {
            let leaf = self.leaf_of(first);
            while let Some(agent) = agents.next_if(|agent| agent >> LEAF_BITS == first >> LEAF_BITS)
            {
                leaf[leaf_index(agent)] = u32::MAX;
            }
        }
    }

    fn leaf_of(&mut self, agent: AgentId) -> &mut [u32; 1 << LEAF_BITS] {
        while !self.covers(agent) {
            self.grow();
        }
        let (mut link, mut height) = (&mut self.root, self.height);
        loop {
            let node = link.get_or_insert_with(|| match height {
                0 => Rc::new(Node::Leaf([0; _])),
                _ => Rc::new(Node::Branch(Children::default())),
            });
            match Rc::make_mut(node) {
                Node::Leaf(epochs) => return epochs,
                Node::Branch(children) => link = &mut children[child_index(agent, height)],
            }
            height -= 1;
        }
    }

    /// Whether both have the very same root. Equal trees need not.
    pub(crate) fn is_same_tree(&self, other: &Self) -> bool {
        self.root.as_ref().map(Rc::as_ptr) == other.root.as_ref().map(Rc::as_ptr)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    pub(crate) fn join(&mut self, other: &Self) {
        if other.is_empty() || self.is_same_tree(other) {
            return;
        }
        let mut other = other.clone();
        while self.height < other.height {
            self.grow();
        }
        while other.height < self.height {
            other.grow();
        }
        match join(&self.root, &other.root) {
            Joined::Both | Joined::Ours => {}
            Joined::Theirs => self.root = other.root,
            Joined::New(node) => self.root = Some(node),
        }
    }
}

/// Which node a join comes to. Reusing an operand's keeps trees shared.
enum Joined {
    Both,
    Ours,
    Theirs,
    New(Rc<Node>),
}

#[inline]
fn join(ours: &Option<Rc<Node>>, theirs: &Option<Rc<Node>>) -> Joined {
    match (ours, theirs) {
        (None, None) => Joined::Both,
        (Some(_), None) => Joined::Ours,
        (None, Some(_)) => Joined::Theirs,
        (Some(ours), Some(theirs)) if Rc::ptr_eq(ours, theirs) => Joined::Both,
        (Some(ours), Some(theirs)) => join_nodes(ours, theirs),
    }
}

fn join_nodes(ours: &Node, theirs: &Node) -> Joined {
    match (ours, theirs) {
        (Node::Leaf(ours), Node::Leaf(theirs)) => {
            let joined = std::array::from_fn(|lane| ours[lane].max(theirs[lane]));
            if joined == *theirs {
                Joined::Theirs
            } else if joined == *ours {
                Joined::Ours
            } else {
                Joined::New(Rc::new(Node::Leaf(joined)))
            }
        }
        (Node::Branch(ours), Node::Branch(theirs)) => {
            let mut joined: [Joined; 1 << BRANCH_BITS] =
                std::array::from_fn(|child| join(&ours[child], &theirs[child]));
            if joined.iter().all(|child| matches!(child, Joined::Both | Joined::Theirs)) {
                return Joined::Theirs;
            }
            if joined.iter().all(|child| matches!(child, Joined::Both | Joined::Ours)) {
                return Joined::Ours;
            }
            Joined::New(Rc::new(Node::Branch(std::array::from_fn(
                |child| match std::mem::replace(&mut joined[child], Joined::Both) {
                    Joined::Both | Joined::Ours => ours[child].clone(),
                    Joined::Theirs => theirs[child].clone(),
                    Joined::New(node) => Some(node),
                },
            ))))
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
        #[test]
        fn trees_behave_as_maps(
            operations in prop::collection::vec((0..4usize, 0..8usize, 0..AGENTS.len(), 1..9u32), 0..60),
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
