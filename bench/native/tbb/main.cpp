// The workloads of internal/testbed/workload on oneTBB. native.go gives the protocol.

// The one-call SHA1 looks its algorithm up each time, which costs more than the hash.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Words = std::vector<u64>;
using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

std::optional<u64> read_word() {
  unsigned char bytes[8];
  if (!std::cin.read(reinterpret_cast<char*>(bytes), 8)) return std::nullopt;
  u64 word = 0;
  for (int i = 7; i >= 0; i--) word = word << 8 | bytes[i];
  return word;
}

// Times work. settle, which is not timed, gives the answer and readies the next run.
void serve(auto work, auto settle) {
  while (auto budget = read_word()) {
    auto deadline = Clock::now() + nanoseconds(*budget);
    nanoseconds total{};
    u64 runs = 0, answer = 0;
    do {
      auto start = Clock::now();
      work();
      total += Clock::now() - start;
      u64 latest = settle();
      if (runs++ > 0 && latest != answer) throw std::runtime_error("two runs disagree");
      answer = latest;
    } while (Clock::now() < deadline);
    std::cout << total.count() / runs << ' ' << answer << std::endl;
  }
}

void compute(auto work) {
  u64 answer = 0;
  serve([&] { answer = work(); }, [&] { return answer; });
}

u64 digest(const auto& words) {
  u64 sum = 0;
  for (u64 word : words) sum = sum * 0x100000001b3 + word;
  return sum;
}

void batch(u64 n, auto work) {
  Words results(n);
  serve([&] { work(results); }, [&] {
    u64 answer = digest(results);
    results.assign(n, 0);
    return answer;
  });
}

u64 scramble(u64 x) {
  x = x * 0x9e3779b97f4a7c15 + 1;
  return x ^ x >> 29;
}

[[gnu::noinline]] u64 spin(u64 steps, u64 x) {
  u64 y = x + 1;
  for (; steps > 0; steps--) x = scramble(x), y = scramble(y);
  return x + y;
}

auto add_halves(auto first, auto second) {
  decltype(first()) a, b;
  tbb::parallel_invoke([&] { a = first(); }, [&] { b = second(); });
  return a + b;
}

u64 fib_fork(u64 n);

// A leaf costs no call, as in the Go forms.
[[gnu::always_inline]] inline u64 fib(u64 n) { return n < 2 ? n : fib_fork(n); }

u64 fib_fork(u64 n) {
  return add_halves([=] { return fib(n - 1); }, [=] { return fib(n - 2); });
}

struct Node {
  u64 value;
  std::unique_ptr<Node> left, right;
};

// Allocates each parent before its children, as the Go form does.
std::unique_ptr<Node> tree(u64 lo, u64 hi) {
  if (lo == hi) return nullptr;
  auto node = std::make_unique<Node>();
  node->value = (lo + hi) / 2;
  node->left = tree(lo, node->value);
  node->right = tree(node->value + 1, hi);
  return node;
}

u64 tree_sum(const Node& n) {
  if (!n.right) return n.value + (n.left ? n.left->value : 0);
  return n.value + add_halves([&] { return tree_sum(*n.left); }, [&] { return tree_sum(*n.right); });
}

struct Board {
  u32 columns, left, right, untried;

  Board place() const {
    u32 queen = untried & -untried;
    u32 c = columns | queen, l = (left | queen) << 1, r = (right | queen) >> 1;
    return {c, l, r, ~(c | l | r)};
  }
};

u64 queens(Board b) {
  for (; b.untried != 0; b = b.place()) {
    Board rest = b;
    rest.untried &= rest.untried - 1;
    if (rest.untried != 0) return add_halves([=] { return queens(b.place()); }, [=] { return queens(rest); });
  }
  return b.columns == UINT32_MAX;
}

struct Count {
  u64 nodes, leaves;
  u32 depth;

  Count operator+(Count c) const { return {nodes + c.nodes, leaves + c.leaves, std::max(depth, c.depth)}; }
};

struct Uts {
  using State = std::array<unsigned char, 20>;
  bool geometric;
  u32 size;  // T1's depth, or the children of T3's root

  static State sha1(const State& prefix, int length, u32 number) {
    unsigned char suffix[4];
    for (int i = 0; i < 4; i++) suffix[i] = number >> (24 - 8 * i);
    State state;
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, prefix.data(), length);
    SHA1_Update(&context, suffix, 4);
    SHA1_Final(state.data(), &context);
    return state;
  }

  u32 children(const State& s, u32 depth) const {
    double random = ((s[16] & 0x7f) << 24 | s[17] << 16 | s[18] << 8 | s[19]) / 0x1p31;
    if (geometric) return depth < size ? std::min<u32>(std::log(1 - random) / std::log(0.8), 100) : 0;
    if (depth == 0) return size;
    return random < 0.124875 ? 8 : 0;
  }

  Count search(const State& state, u32 depth) const {
    u32 n = children(state, depth);
    return n == 0 ? Count{1, 1, depth} : Count{1, 0, depth} + siblings(state, depth + 1, 0, n);
  }

  Count siblings(const State& parent, u32 depth, u32 lo, u32 hi) const {
    if (hi - lo == 1) return search(sha1(parent, 20, lo), depth);
    u32 mid = (lo + hi) / 2;
    return add_halves([&] { return siblings(parent, depth, lo, mid); }, [&] { return siblings(parent, depth, mid, hi); });
  }

  u64 nodes() const { return search(sha1({}, 16, geometric ? 19 : 42), 0).nodes; }
};

void spawn_tree(tbb::task_group& group, u64 lo, u64 hi, const auto& leaf) {
  if (hi - lo == 1) return leaf(lo);
  u64 mid = (lo + hi) / 2;
  group.run([&group, lo, mid, &leaf] { spawn_tree(group, lo, mid, leaf); });
  group.run([&group, mid, hi, &leaf] { spawn_tree(group, mid, hi, leaf); });
}

void stream(Words& results, u64 tokens, auto item) {
  u64 read = 0, delivered = 0;
  auto source = [&](tbb::flow_control& flow) {
    if (read == results.size()) flow.stop();
    return read++;
  };
  auto sink = [&](u64 value) { results[delivered++] = value; };
  tbb::parallel_pipeline(tokens, tbb::make_filter<void, u64>(tbb::filter_mode::serial_in_order, source) &
                                     tbb::make_filter<u64, u64>(tbb::filter_mode::parallel, item) &
                                     tbb::make_filter<u64, void>(tbb::filter_mode::serial_in_order, sink));
}

Words indexes(u64 n) {
  Words words(n);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

void run(const std::string& job, u64 workers, u64 n, u64 steps) {
  auto item = [=](u64 i) { return spin(steps, i + 1); };
  if (job == "fib") {
    compute([&] { return fib(n); });
  } else if (job == "tree") {
    auto root = tree(1, n + 1);
    compute([&] { return tree_sum(*root); });
  } else if (job == "queens") {
    u32 row = (1u << n) - 1;
    compute([&] { return queens({~row, 0, 0, row}); });
  } else if (job == "t1" || job == "t3") {
    Uts uts{job == "t1", u32(n)};
    compute([&] { return uts.nodes(); });
  } else if (job == "spawn" || job == "tasks") {
    bool nested = job == "spawn";
    batch(n, [&](Words& results) {
      auto leaf = [&](u64 i) { results[i] += item(i); };
      tbb::task_group group;
      if (nested) {
        spawn_tree(group, 0, n, leaf);
      } else {
        for (u64 i = 0; i < n; i++) group.run([&leaf, i] { leaf(i); });
      }
      group.wait();
    });
  } else if (job == "for") {
    batch(n, [&](Words& results) { tbb::parallel_for(u64(0), n, [&](u64 i) { results[i] += item(i); }); });
  } else if (job == "map") {
    Words in = indexes(n);
    batch(n, [&](Words& results) {
      results = Words(n);
      tbb::parallel_for(u64(0), n, [&](u64 i) { results[i] = item(in[i]); });
    });
  } else if (job == "sum") {
    Words xs = indexes(n);
    using Piece = tbb::blocked_range<Words::const_iterator>;
    auto fold = [](const Piece& piece, u64 sum) { return std::accumulate(piece.begin(), piece.end(), sum); };
    compute([&] { return tbb::parallel_reduce(Piece(xs.cbegin(), xs.cend()), u64(0), fold, std::plus<>()); });
  } else if (job == "sort") {
    std::vector<std::int64_t> keys(n);
    for (auto& key : keys) key = read_word().value();
    auto xs = keys;
    serve([&] { tbb::parallel_sort(xs); }, [&] {
      u64 answer = digest(xs);
      xs = keys;
      return answer;
    });
  } else if (job == "stream") {
    // As many items in flight as par.Stream allows by default.
    batch(n, [&](Words& results) { stream(results, 4 * workers, item); });
  } else {
    throw std::invalid_argument("no job named " + job);
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  std::vector<std::string> args(argv, argv + argc);
  int workers = std::stoi(args.at(2));
  tbb::global_control threads(tbb::global_control::max_allowed_parallelism, workers);
  tbb::global_control stacks(tbb::global_control::thread_stack_size, 256 << 20);  // for deep trees
  tbb::task_arena(workers).execute([&] { run(args.at(1), workers, std::stoull(args.at(3)), std::stoull(args.at(4))); });
}
