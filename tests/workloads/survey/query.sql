select a % 97, sum((a::bigint * b + 11) % 1009), max(b::text) from generate_series(1, 4000) a, generate_series(1, 3000) b group by 1;
