function y = matrix_det(a)
    y = each_page(@det, 1, 1, a);
end
