// As leak.c.
use std::io::{stdin, stdout, Read, Write};
use std::{thread, time::Duration};

const BLOCK_BYTES: usize = 30000;

#[inline(never)]
fn parse_request() -> u8 {
    let request = vec![1u8; BLOCK_BYTES];
    unsafe { std::ptr::read_volatile(&request[BLOCK_BYTES - 1]) }
}

#[inline(never)]
fn add_to_cache(cache: &mut Vec<Vec<u8>>, byte: u8) {
    cache.push(vec![byte; BLOCK_BYTES]);
}

fn main() -> std::io::Result<()> {
    let mut cache = Vec::new();
    println!("ready");
    stdin().read_to_end(&mut Vec::new())?;
    loop {
        add_to_cache(&mut cache, parse_request());
        print!(".");
        stdout().flush()?;
        thread::sleep(Duration::from_micros(100));
    }
}
