//! The workloads of internal/testbed/workload on Rayon. native.go gives the protocol.

mod untuned;
mod uts;

use rayon::prelude::*;
use std::hint::black_box;
use std::io::{stdin, Read};
use std::time::{Duration, Instant};

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let [workers, n, steps] = [2, 3, 4].map(|i| args[i].parse::<usize>().expect("a number"));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(workers)
        .stack_size(256 << 20) // deep trees, with stolen jobs on top of them
        .build()
        .expect("a pool");
    // Timing from inside the pool spares Rayon the hand-over from another thread.
    pool.install(|| run(&args[1], n, steps));
}

fn run(job: &str, n: usize, steps: usize) {
    let item = |i: usize| spin(steps, i as u64 + 1);
    match job {
        "fib" => compute(|| fib(black_box(n as u64))),
        "tree" => {
            let root = tree(1, n as u64 + 1).expect("a node");
            compute(|| tree_sum(black_box(&root)))
        }
        "queens" => compute(|| queens(Board::new(black_box(n)))),
        "t1" => compute(|| uts::Tree::T1 { max_depth: n as u32 }.nodes()),
        "t3" => compute(|| uts::Tree::T3 { root_children: n as u32 }.nodes()),
        "spawn" => batch(n, |results| rayon::scope(|s| spawn_tree(s, 0, results, &item))),
        "tasks" => batch(n, |results| {
            rayon::scope(|s| {
                for (i, result) in results.iter_mut().enumerate() {
                    s.spawn(move |_| *result += item(i));
                }
            })
        }),
        "for" => batch(n, |results| results.par_iter_mut().enumerate().for_each(|(i, result)| *result += item(i))),
        "map" => {
            let indexes: Vec<usize> = (0..n).collect();
            batch(n, |results| *results = indexes.par_iter().map(|&i| item(i)).collect())
        }
        "sum" => {
            let xs: Vec<u64> = (0..n as u64).collect();
            compute(|| black_box(&xs).par_iter().sum())
        }
        "sort" => {
            let keys: Vec<i64> = (0..n).map(|_| read_word().expect("a key") as i64).collect();
            let mut xs = keys.clone();
            serve(|| {
                xs.copy_from_slice(&keys);
                let (time, ()) = timed(|| xs.par_sort_unstable());
                (time, digest(xs.iter().map(|&x| x as u64)))
            })
        }
        "wide" => compute(|| untuned::wide(black_box(n as u64))),
        "lopsided" => compute(|| untuned::lopsided(0, black_box(n as u64))),
        "allocating" => compute(|| untuned::allocating(black_box(n as u64))),
        _ => panic!("no job named {job}"),
    }
}

fn read_word() -> Option<u64> {
    let mut bytes = [0; 8];
    stdin().read_exact(&mut bytes).ok()?;
    Some(u64::from_le_bytes(bytes))
}

fn serve(mut once: impl FnMut() -> (Duration, u64)) {
    while let Some(budget) = read_word() {
        let deadline = Instant::now() + Duration::from_nanos(budget);
        let (mut total, answer) = once();
        let mut runs = 1;
        while Instant::now() < deadline {
            let (time, again) = once();
            assert_eq!(answer, again, "two runs disagree");
            total += time;
            runs += 1;
        }
        println!("{} {answer}", (total / runs).as_nanos());
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = black_box(work());
    (start.elapsed(), result)
}

fn compute(work: impl Fn() -> u64) {
    serve(|| timed(&work))
}

fn batch(n: usize, work: impl Fn(&mut Vec<u64>)) {
    let mut results = vec![0; n];
    serve(|| {
        results.fill(0);
        let (time, ()) = timed(|| work(&mut results));
        (time, digest(results.iter().copied()))
    })
}

fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |sum, word| sum.wrapping_mul(0x100000001b3).wrapping_add(word))
}

#[inline(never)]
fn spin(steps: usize, mut x: u64) -> u64 {
    let mut y = x.wrapping_add(1);
    for _ in 0..steps {
        (x, y) = (scramble(x), scramble(y));
    }
    x.wrapping_add(y)
}

fn scramble(x: u64) -> u64 {
    let x = x.wrapping_mul(0x9e3779b97f4a7c15).wrapping_add(1);
    x ^ x >> 29
}

/// A leaf costs no call, as in the Go forms.
#[inline(always)]
fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    fib_fork(n)
}

fn fib_fork(n: u64) -> u64 {
    let (a, b) = rayon::join(move || fib(n - 1), move || fib(n - 2));
    a + b
}

struct Node {
    value: u64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

/// Allocates each parent before its children, as the Go form does.
fn tree(lo: u64, hi: u64) -> Option<Box<Node>> {
    (lo < hi).then(|| {
        let mid = (lo + hi) / 2;
        let mut node = Box::new(Node { value: mid, left: None, right: None });
        node.left = tree(lo, mid);
        node.right = tree(mid + 1, hi);
        node
    })
}

fn tree_sum(node: &Node) -> u64 {
    match (&node.left, &node.right) {
        (Some(left), Some(right)) => {
            let (a, b) = rayon::join(|| tree_sum(left), || tree_sum(right));
            node.value + a + b
        }
        (twig, _) => node.value + twig.as_ref().map_or(0, |leaf| leaf.value),
    }
}

#[derive(Clone, Copy)]
struct Board {
    columns: u32,
    left: u32,
    right: u32,
    untried: u32,
}

impl Board {
    fn new(n: usize) -> Board {
        let row = (1 << n) - 1;
        Board { columns: !row, left: 0, right: 0, untried: row }
    }

    fn place(self) -> Board {
        let queen = self.untried & self.untried.wrapping_neg();
        let (columns, left, right) = (self.columns | queen, (self.left | queen) << 1, (self.right | queen) >> 1);
        Board { columns, left, right, untried: !(columns | left | right) }
    }
}

fn queens(mut board: Board) -> u64 {
    while board.untried != 0 {
        let rest = Board { untried: board.untried & (board.untried - 1), ..board };
        board = board.place();
        if rest.untried != 0 {
            let (here, elsewhere) = rayon::join(move || queens(board), move || queens(rest));
            return here + elsewhere;
        }
    }
    (board.columns == u32::MAX) as u64
}

fn spawn_tree<'a>(s: &rayon::Scope<'a>, lo: usize, results: &'a mut [u64], item: &'a (impl Fn(usize) -> u64 + Sync)) {
    if let [result] = results {
        *result += item(lo);
        return;
    }
    let half = results.len() / 2;
    let (first, second) = results.split_at_mut(half);
    s.spawn(move |s| spawn_tree(s, lo, first, item));
    s.spawn(move |s| spawn_tree(s, lo + half, second, item));
}
