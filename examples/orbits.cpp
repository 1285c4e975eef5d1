// A cluster of stars under their own gravity, by direct summation and leapfrog steps.
//
//     orbits STARS STEPS
#include <cmath>
#include <iostream>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

struct Vector {
  double x = 0, y = 0, z = 0;
  Vector& operator+=(const Vector& other) { return x += other.x, y += other.y, z += other.z, *this; }
  Vector operator-(const Vector& other) const { return {x - other.x, y - other.y, z - other.z}; }
  Vector operator*(double factor) const { return {x * factor, y * factor, z * factor}; }
  double squared() const { return x * x + y * y + z * z; }
};

struct Star {
  Vector position, velocity;
  double mass;
};

class Force {
 public:
  virtual ~Force() = default;
  virtual void kick(std::vector<Star>& stars, double dt) const = 0;
};

class Gravity : public Force {
 public:
  void kick(std::vector<Star>& stars, double dt) const override {
    for (Star& star : stars) {
      Vector pull;
      for (const Star& other : stars) {
        Vector apart = other.position - star.position;
        double squared = apart.squared() + softening_;
        pull += apart * (other.mass / (squared * std::sqrt(squared)));
      }
      star.velocity += pull * dt;
    }
  }

 private:
  double softening_ = 1e-3;
};

class GalacticTide : public Force {
 public:
  void kick(std::vector<Star>& stars, double dt) const override {
    for (std::size_t i = 0; i < stars.size(); ++i) stars[i].velocity.z -= 0.01 * stars[i].position.z * dt;
  }
};

static std::vector<Star> make_cluster(int count) {
  if (count < 2) throw std::invalid_argument("a cluster needs two stars or more");
  std::minstd_rand random(2718);
  auto coordinate = [&random] { return 2.0 * random() / random.max() - 1; };
  std::vector<Star> stars(count);
  for (Star& star : stars) star = {{coordinate(), coordinate(), coordinate()}, {}, 1.0 / count};
  return stars;
}

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: orbits STARS STEPS");
  std::vector<Star> stars = make_cluster(std::stoi(argv[1]));
  const int steps = std::stoi(argv[2]);
  const double dt = 1e-3;
  std::vector<std::unique_ptr<Force>> forces;
  forces.push_back(std::make_unique<Gravity>());
  forces.push_back(std::make_unique<GalacticTide>());

  for (int step = 0; step < steps; ++step) {
    for (const auto& force : forces) force->kick(stars, dt);
    for (Star& star : stars) star.position += star.velocity * dt;
  }

  double energy = 0;
  for (const Star& star : stars) energy += 0.5 * star.mass * star.velocity.squared();
  std::cout << "kinetic energy " << energy << std::endl;
} catch (const std::exception& error) {
  std::cerr << "orbits: " << error.what() << '\n';
  return 1;
}
