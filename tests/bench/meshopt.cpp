// Indexes a bumpy torus, then reorders, simplifies, clusters, encodes and decodes it.
#include <cmath>
#include <vector>

#include "meshoptimizer.h"
#include "workload.h"

struct Vertex {
  float position[3], normal[4], u;
};
using Indices = std::vector<unsigned>;

struct Mesh {
  std::vector<Vertex> vertices;
  Indices indices;
};

// The arguments by which most of the library takes a mesh.
#define MESH(m) m.indices.data(), m.indices.size(), m.vertices[0].position, m.vertices.size(), sizeof(Vertex)

template <class T> static void mix_all(const std::vector<T> &items) { mix_bytes(items.data(), items.size() * sizeof(T)); }

static Mesh torus(int steps) {
  auto at = [=](int i, int j) {
    float a = float(i % steps) * 6.2831853f / steps, b = float(j % steps) * 6.2831853f / steps;
    float r = 1 + 0.1f * sinf(5 * a) * cosf(7 * b), ring = 3 + r * cosf(b);
    return Vertex{{ring * cosf(a), ring * sinf(a), r * sinf(b)}, {cosf(a) * cosf(b), sinf(a) * cosf(b), sinf(b), 0}, a};
  };
  std::vector<Vertex> soup;
  for (int i = 0; i < steps; i++)
    for (int j = 0; j < steps; j++)
      soup.insert(soup.end(), {at(i, j), at(i + 1, j), at(i, j + 1), at(i + 1, j), at(i + 1, j + 1), at(i, j + 1)});
  Mesh mesh{{}, Indices(soup.size())};
  unsigned *remap = mesh.indices.data();
  mesh.vertices.resize(meshopt_generateVertexRemap(remap, nullptr, soup.size(), soup.data(), soup.size(), sizeof(Vertex)));
  meshopt_remapVertexBuffer(mesh.vertices.data(), soup.data(), soup.size(), sizeof(Vertex), remap);
  return mesh;
}

static void reorder(Mesh &mesh) {
  unsigned *indices = mesh.indices.data();
  size_t count = mesh.indices.size(), vertices = mesh.vertices.size();
  meshopt_spatialSortTriangles(indices, MESH(mesh));
  meshopt_optimizeVertexCacheFifo(indices, indices, count, vertices, 16);
  meshopt_optimizeVertexCache(indices, indices, count, vertices);
  meshopt_optimizeOverdraw(indices, MESH(mesh), 1.05f);
  meshopt_optimizeVertexFetch(mesh.vertices.data(), indices, count, mesh.vertices.data(), vertices, sizeof(Vertex));
  mix_all(mesh.indices);
  mix(meshopt_analyzeVertexCache(indices, count, vertices, 16, 32, 64).vertices_transformed);
  mix(meshopt_analyzeVertexFetch(indices, count, vertices, sizeof(Vertex)).bytes_fetched);
  mix(meshopt_analyzeOverdraw(MESH(mesh)).pixels_shaded);
  Indices out(count * 2);
  meshopt_generateAdjacencyIndexBuffer(out.data(), MESH(mesh));
  mix_all(out);
  out.resize(meshopt_stripify(out.data(), indices, count, vertices, ~0u));
  mix_all(out);
}

static void simplify(const Mesh &mesh) {
  size_t count = mesh.indices.size();
  Indices out(count);
  float error, weights[] = {0.5f, 0.5f, 0.5f};
  mix(meshopt_simplify(out.data(), MESH(mesh), count / 10, 0.05f, 0, &error));
  mix_bytes(&error, sizeof error);
  mix(meshopt_simplifyWithAttributes(out.data(), MESH(mesh), mesh.vertices[0].normal, sizeof(Vertex), weights, 3, nullptr,
                                     count / 3, 0.05f, 0, &error));
  mix_all(out);
  mix(meshopt_simplifySloppy(out.data(), MESH(mesh), nullptr, count / 5, 0.1f, &error));
  mix_all(out);
}

static void cluster(const Mesh &mesh) {
  size_t count = mesh.indices.size();
  std::vector<meshopt_Meshlet> meshlets(meshopt_buildMeshletsBound(count, 64, 32));
  Indices vertices(meshlets.size() * 64);
  std::vector<unsigned char> triangles(meshlets.size() * 96 * 3);
  mix(meshopt_buildMeshletsSpatial(meshlets.data(), vertices.data(), triangles.data(), MESH(mesh), 64, 32, 96, 0.5f));
  mix_all(vertices);
  meshlets.resize(meshopt_buildMeshlets(meshlets.data(), vertices.data(), triangles.data(), MESH(mesh), 64, 96, 0.25f));
  for (const meshopt_Meshlet &m : meshlets) {
    unsigned *own_vertices = &vertices[m.vertex_offset];
    unsigned char *own_triangles = &triangles[m.triangle_offset];
    meshopt_optimizeMeshlet(own_vertices, own_triangles, m.triangle_count, m.vertex_count);
    meshopt_Bounds bounds = meshopt_computeMeshletBounds(own_vertices, own_triangles, m.triangle_count,
                                                         mesh.vertices[0].position, mesh.vertices.size(), sizeof(Vertex));
    mix_bytes(&bounds, sizeof bounds);
  }
}

static void encode(const Mesh &mesh) {
  size_t count = mesh.indices.size(), vertices = mesh.vertices.size();
  std::vector<unsigned char> bytes(meshopt_encodeIndexBufferBound(count, vertices) +
                                   meshopt_encodeVertexBufferBound(vertices, sizeof(Vertex)));
  Mesh restored = mesh;
  for (int level = 0; level < 4; level++) {
    size_t size = meshopt_encodeIndexBuffer(bytes.data(), bytes.size(), mesh.indices.data(), count);
    CHECK(meshopt_decodeIndexBuffer(restored.indices.data(), count, 4, bytes.data(), size) == 0);
    size = meshopt_encodeVertexBufferLevel(bytes.data(), bytes.size(), mesh.vertices.data(), vertices, sizeof(Vertex), level,
                                           level > 0);
    mix_bytes(bytes.data(), size);
    for (int repeat = 0; repeat < 8; repeat++)
      CHECK(meshopt_decodeVertexBuffer(restored.vertices.data(), vertices, sizeof(Vertex), bytes.data(), size) == 0);
    CHECK(!memcmp(restored.vertices.data(), mesh.vertices.data(), vertices * sizeof(Vertex)));
  }
  mix_all(restored.indices);

  std::vector<float> normals;
  for (const Vertex &vertex : mesh.vertices) {
    normals.insert(normals.end(), vertex.normal, vertex.normal + 4);
    mix(meshopt_quantizeHalf(vertex.u));
  }
  Indices words(vertices * 4);
  meshopt_encodeFilterOct(words.data(), vertices, 8, 12, normals.data());
  meshopt_decodeFilterOct(words.data(), vertices, 8);
  mix_all(words);
  meshopt_encodeFilterQuat(words.data(), vertices, 8, 12, normals.data());
  meshopt_decodeFilterQuat(words.data(), vertices, 8);
  mix_all(words);
  meshopt_encodeFilterExp(words.data(), vertices, 16, 15, normals.data(), meshopt_EncodeExpSharedVector);
  meshopt_decodeFilterExp(words.data(), vertices, 16);
  mix_all(words);
}

static void run_round() {
  Mesh mesh = torus(120);
  mix_all(mesh.vertices);
  end_phase("index");
  reorder(mesh);
  end_phase("reorder");
  simplify(mesh);
  end_phase("simplify");
  cluster(mesh);
  end_phase("cluster");
  encode(mesh);
  end_phase("encode");
}
