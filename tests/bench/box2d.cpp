// Simulates a pyramid, a jointed bridge, a cart and bullets, and casts rays through them.
#include <Box2D/Box2D.h>

#include "workload.h"

struct Observer : b2ContactListener, b2RayCastCallback, b2QueryCallback {
  void BeginContact(b2Contact *contact) override { mix(contact->GetManifold()->pointCount); }
  float32 ReportFixture(b2Fixture *, const b2Vec2 &point, const b2Vec2 &, float32 fraction) override {
    mix_bytes(&point, sizeof point);
    return fraction;
  }
  bool ReportFixture(b2Fixture *fixture) override {
    mix(fixture->GetType());
    return true;
  }
};

static b2Body *add(b2World &world, const b2Shape &shape, float x, float y, b2BodyType type = b2_dynamicBody) {
  b2BodyDef definition;
  definition.type = type;
  definition.position.Set(x, y);
  b2Body *body = world.CreateBody(&definition);
  body->CreateFixture(&shape, 1)->SetFriction(0.5f);
  return body;
}

template <class Definition, class... Arguments> static void join(b2World &world, Arguments... arguments) {
  Definition definition;
  definition.Initialize(arguments...);
  world.CreateJoint(&definition);
}

static void run_round() {
  b2World world(b2Vec2(0, -10));
  Observer observer;
  world.SetContactListener(&observer);

  b2Vec2 outline[] = {{-40, 30}, {-40, 0}, {15, 0}, {25, 1}, {40, 4}, {40, 30}};
  b2ChainShape valley;
  valley.CreateChain(outline, COUNT(outline));
  b2Body *ground = add(world, valley, 0, 0, b2_staticBody);
  b2PolygonShape box, plank;
  box.SetAsBox(0.5f, 0.5f);
  plank.SetAsBox(0.5f, 0.125f);
  b2CircleShape ball;
  ball.m_radius = 0.4f;

  for (int row = 0; row < 16; row++)
    for (int column = row; column < 16; column++) add(world, box, column * 1.125f - row * 0.5625f - 8, 0.6f + row * 1.1f);
  b2Body *previous = ground;
  for (int i = 0; i < 20; i++) {
    b2Body *next = add(world, plank, -34.5f + i, 8);
    join<b2RevoluteJointDef>(world, previous, next, b2Vec2(-35.0f + i, 8));
    add(world, ball, -34 + i + random_below(100) / 200.0f, 10 + i * 0.3f);
    previous = next;
  }
  join<b2DistanceJointDef>(world, previous, ground, previous->GetPosition(), b2Vec2(-14, 9));
  b2Body *cart = add(world, plank, 35, 6), *lift = add(world, box, 20, 10);
  for (float x : {34.5f, 35.5f}) join<b2WheelJointDef>(world, cart, add(world, ball, x, 5.5f), b2Vec2(x, 5.5f), b2Vec2(0, 1));
  join<b2PrismaticJointDef>(world, ground, lift, b2Vec2(20, 10), b2Vec2(0.6f, 0.8f));
  join<b2WeldJointDef>(world, lift, add(world, ball, 21, 10), b2Vec2(20.5f, 10));

  for (int step = 1; step <= 240; step++) {
    if (step % 40 == 0) {
      b2Body *bullet = add(world, ball, 30, 8 + step / 40.0f);
      bullet->SetBullet(true);
      bullet->SetLinearVelocity(b2Vec2(-150, -20));
    }
    world.Step(1 / 60.0f, 8, 3);
    for (int ray = 0; ray < 10; ray++) world.RayCast(&observer, b2Vec2(0, 28), b2Vec2(random_below(80) - 40.0f, -1));
    world.QueryAABB(&observer, b2AABB{{-3, 0}, {3, 5}});
    if (step % 60 == 0) {
      for (const b2Body *body = world.GetBodyList(); body; body = body->GetNext())
        mix_bytes(&body->GetTransform(), sizeof(b2Transform));
      end_phase("second");
    }
  }
}
