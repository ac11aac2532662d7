# Spends equal time in each way to call something. Usage: ruby shapes.rb [SECONDS]
require "zlib"

def spin
  i = 0
  i += 1 while i < 20_000
end

module Shop
  module Priced
    def price = spin
  end

  class Cart
    include Priced
    def self.build = spin
    define_method(:made) { spin }

    def two_blocks
      [1].each { spin }
      [1].each { spin }
    end

    def matched
      "a" =~ /a/
      spin
    end

    def größe = spin
  end
end

Point = Struct.new(:x) { def norm = spin }
ANONYMOUS = Class.new { def nameless = spin }.new
TEXT = Random.new(1).bytes(10_000)

def in_fiber = spin
def in_thread = spin
def in_extension = Zlib.deflate(TEXT)
def nested(depth) = depth.zero? ? spin : nested(depth - 1)

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

cart = Shop::Cart.new
fiber = Fiber.new { loop { Fiber.yield in_fiber } }
deadline = now + Float(ARGV[0] || 1)
while now < deadline
  cart.price
  Shop::Cart.build
  cart.made
  cart.two_blocks
  cart.matched
  cart.größe
  Point.new.norm
  ANONYMOUS.nameless
  fiber.resume
  Thread.new { in_thread }.join
  in_extension
  nested(300)
end
