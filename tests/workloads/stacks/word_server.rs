//! An HTTP server on loopback that prints its port, and serves each connection on a thread:
//! serve > Tally::of > the standard library's collections, sorting and formatting.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Result, Write};
use std::net::{TcpListener, TcpStream};

struct Tally(Vec<(String, usize)>);

impl Tally {
    #[inline(never)]
    fn of(request: usize) -> Tally {
        let mut counts = HashMap::new();
        for word in 0..500 {
            *counts.entry(format!("w{}", (word * word + request) % 211)).or_insert(0) += 1;
        }
        let mut rows: Vec<_> = counts.into_iter().collect();
        rows.sort();
        Tally(rows)
    }
}

#[inline(never)]
fn serve(mut stream: &TcpStream) -> Result<()> {
    for (number, line) in BufReader::new(stream).lines().enumerate() {
        if line?.is_empty() {
            let body = format!("{:?}", Tally::of(number).0);
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.write_all((head + &body).as_bytes())?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    for stream in listener.incoming() {
        let stream = stream?;
        std::thread::spawn(move || serve(&stream).is_ok());
    }
    Ok(())
}
