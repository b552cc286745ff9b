create or replace database shop;
use shop;
create table orders (n int primary key, note char(32), key (note))
  select seq as n, md5(seq) as note from seq_1_to_50000;
select left(note, 2), count(*) from orders where note regexp '[a-c]+[0-9]{3}' group by 1 order by 2;
