// Particles in cell lists: soft discs in a periodic box.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

struct Particle { double x, y, vx, vy; };

class Box {
 public:
  Box(int count, int side) : side_(side), particles_(count), first_(side * side), next_(count) {
    std::mt19937 generator(7);
    std::uniform_real_distribution<double> unit(0, 1);
    for (Particle &p : particles_) p = {side * unit(generator), side * unit(generator), unit(generator) - 0.5, unit(generator) - 0.5};
  }

  void step(double dt) {
    std::fill(first_.begin(), first_.end(), -1);
    for (size_t i = 0; i < particles_.size(); i++) {
      int &head = first_[cell(int(particles_[i].x), int(particles_[i].y))];
      next_[i] = head, head = i;
    }
    for (Particle &p : particles_)
      for (int a = -1; a <= 1; a++)
        for (int b = -1; b <= 1; b++)
          for (int j = first_[cell(int(p.x) + a, int(p.y) + b)]; j >= 0; j = next_[j]) push(p, particles_[j], dt);
    for (Particle &p : particles_) p.x = wrapped(p.x + dt * p.vx), p.y = wrapped(p.y + dt * p.vy);
  }

  double energy() const {
    double sum = 0;
    for (const Particle &p : particles_) sum += p.vx * p.vx + p.vy * p.vy;
    return sum / 2;
  }

 private:
  int cell(int column, int row) const { return (column + side_) % side_ * side_ + (row + side_) % side_; }
  double wrapped(double x) const { return x - side_ * std::floor(x / side_); }

  static void push(Particle &p, const Particle &other, double dt) {
    double dx = p.x - other.x, dy = p.y - other.y, square = dx * dx + dy * dy;
    if (square < 1) p.vx += dt * (1 - square) * dx, p.vy += dt * (1 - square) * dy;
  }

  int side_;
  std::vector<Particle> particles_;
  std::vector<int> first_, next_;
};

int main(int argc, char **argv) {
  if (argc != 3) return std::fprintf(stderr, "usage: cells PARTICLES STEPS\n"), 2;
  int count = std::atoi(argv[1]), steps = std::atoi(argv[2]);
  Box box(count, int(std::sqrt(count / 2.0)));
  for (int step = 0; step < steps; step++) box.step(0.01);
  std::printf("%g\n", box.energy());
}
