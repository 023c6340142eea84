// Joins, cuts, inflates and simplifies random polygons.
#include "clipper2/clipper.h"

#include "workload.h"

using namespace Clipper2Lib;

static Paths64 polygons(int count, int corners, int size) {
  Paths64 paths(count);
  for (Path64 &path : paths) {
    int64_t x = random_below(10000), y = random_below(10000);
    for (int i = 0; i < corners; i++) {
      int64_t across = random_below(size), down = random_below(size);
      path.emplace_back(x + across, y + down);
    }
  }
  return paths;
}

static void mix_paths(const Paths64 &paths) {
  for (const Path64 &path : paths) mix_bytes(path.data(), path.size() * sizeof(Point64));
}

static void run_round(void) {
  Paths64 subject = polygons(40, 12, 3000), clip = polygons(40, 9, 2000);
  for (ClipType type : {ClipType::Intersection, ClipType::Union, ClipType::Difference, ClipType::Xor})
    for (FillRule rule : {FillRule::EvenOdd, FillRule::NonZero}) mix_paths(BooleanOp(type, rule, subject, clip));
  PolyTree64 tree;
  BooleanOp(ClipType::Union, FillRule::NonZero, subject, clip, tree);
  mix((uint64_t)(int64_t)tree.Area());
  end_phase("boolean");

  Paths64 shapes = Union(clip, FillRule::NonZero);
  for (JoinType join : {JoinType::Round, JoinType::Miter, JoinType::Square})
    mix_paths(SimplifyPaths(InflatePaths(shapes, 40, join, EndType::Polygon), 3));
  mix_paths(MinkowskiSum(subject[0], clip[0], true));
  end_phase("offset");

  for (int64_t edge = 0; edge < 9000; edge += 100) {
    mix_paths(RectClip(Rect64(edge, 9000 - edge, edge + 3000, 12000 - edge), subject));
    for (const Path64 &path : shapes) mix((uint64_t)PointInPolygon(Point64(edge, edge), path));
  }
  end_phase("rectangles");
}
