(* Works below List.iter, until it has used 300 ms of CPU time. *)
let sum = ref 0

let[@inline never] add_tax count =
  for i = 1 to count do
    sum := !sum + i
  done

let[@inline never] serve () =
  while Sys.time () < 0.3 do
    List.iter add_tax [ 200_000; 300_000 ]
  done

let () = serve ()
