#include "state/pod_map.h"

namespace qrmd {

// A treap: ordered by UID, and kept balanced by being a heap of the UIDs' hashes.
struct PodMap::Node {
  std::shared_ptr<const Pod> pod;
  std::size_t rank;
  std::shared_ptr<const Node> left;
  std::shared_ptr<const Node> right;

  const PodUid& uid() const { return pod->intent.uid; }
};

namespace {

using Tree = std::shared_ptr<const PodMap::Node>;

Tree with_children(const PodMap::Node& node, Tree left, Tree right) {
  return std::make_shared<const PodMap::Node>(
      PodMap::Node{node.pod, node.rank, std::move(left), std::move(right)});
}

Tree insert(const Tree& tree, const PodMap::Node& leaf) {
  if (!tree) return with_children(leaf, nullptr, nullptr);
  if (leaf.uid() == tree->uid()) return with_children(leaf, tree->left, tree->right);
  if (leaf.uid() < tree->uid()) {
    const Tree left = insert(tree->left, leaf);
    if (left->rank <= tree->rank) return with_children(*tree, left, tree->right);
    return with_children(*left, left->left, with_children(*tree, left->right, tree->right));
  }
  const Tree right = insert(tree->right, leaf);
  if (right->rank <= tree->rank) return with_children(*tree, tree->left, right);
  return with_children(*right, with_children(*tree, tree->left, right->left), right->right);
}

Tree join(const Tree& low, const Tree& high) {
  if (!low || !high) return low ? low : high;
  if (low->rank > high->rank) return with_children(*low, low->left, join(low->right, high));
  return with_children(*high, join(low, high->left), high->right);
}

Tree without(const Tree& tree, const PodUid& uid) {
  if (uid == tree->uid()) return join(tree->left, tree->right);
  if (uid < tree->uid()) return with_children(*tree, without(tree->left, uid), tree->right);
  return with_children(*tree, tree->left, without(tree->right, uid));
}

void walk(const PodMap::Node* node, const std::function<void(const Pod&)>& visit) {
  for (; node != nullptr; node = node->right.get()) {
    walk(node->left.get(), visit);
    visit(*node->pod);
  }
}

}  // namespace

const Pod* PodMap::find(const PodUid& uid) const {
  for (const Node* node = root_.get(); node != nullptr;) {
    const auto order = uid <=> node->uid();
    if (std::is_eq(order)) return node->pod.get();
    node = std::is_lt(order) ? node->left.get() : node->right.get();
  }
  return nullptr;
}

void PodMap::for_each(const std::function<void(const Pod&)>& visit) const {
  walk(root_.get(), visit);
}

void PodMap::put(Pod pod) {
  if (find(pod.intent.uid) == nullptr) ++size_;
  const auto rank = std::hash<std::string>{}(pod.intent.uid.text);
  root_ = insert(root_, {.pod = std::make_shared<const Pod>(std::move(pod)), .rank = rank});
}

void PodMap::erase(const PodUid& uid) {
  if (find(uid) == nullptr) return;
  root_ = without(root_, uid);
  --size_;
}

}  // namespace qrmd
