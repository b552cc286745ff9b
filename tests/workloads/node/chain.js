// chain.js MS: three quarters in heavy and one in light, which C++ calls by way of toJSON.
'use strict';
const { waitForStart, cpuMs } = require('./workload');

class Cart {
  static serve(ms) {
    for (const finish = cpuMs() + ms; cpuMs() < finish;) new Cart().total();
  }

  total() {
    return JSON.stringify(this);
  }

  toJSON() {
    return this.heavy() + this.light();
  }

  heavy() {
    let sum = 1;
    for (const finish = cpuMs() + 15; cpuMs() < finish;) {
      for (let done = 0; done < 200000; done++) sum = sum * 31 + done & 0xffff; // heavy's loop
    }
    return sum;
  }

  light() {
    let sum = 1;
    for (const finish = cpuMs() + 5; cpuMs() < finish;) {
      for (let done = 0; done < 200000; done++) sum = sum * 31 + done & 0xffff;
    }
    return sum;
  }
}

if (process.argv[3] !== 'at-once') waitForStart();
Cart.serve(Number(process.argv[2]));
