create table orders as
  with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 200000)
  select n, n % 977 as customer, hex(randomblob(12)) as note from numbers;
create index by_note on orders(note);
select customer, count(*), max(note) from orders where note like '%A%' group by 1 order by 2;
