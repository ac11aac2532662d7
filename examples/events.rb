# Prints the first of some events. It is slow because it parses two dates for every comparison.
require "date"

class Calendar
  def self.sorted(days)
    days.sort { |a, b| Date.parse(a) <=> Date.parse(b) }
  end
end

days = Array.new(3000) { |n| (Date.new(2020, 1, 1) + n * 7919 % 3000).strftime("%d %b %Y") }
puts Calendar.sorted(days).first
