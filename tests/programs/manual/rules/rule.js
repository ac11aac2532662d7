module.exports = [
  (x) => {
    for (let i = 0; i < 2000; i++) x = (x * 37 + i) & 0xffff;
    return x;
  },
][0];
