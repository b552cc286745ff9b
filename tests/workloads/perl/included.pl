main::work();
1;
